#!/usr/bin/env bash
# Compares the exported API of pkg/... with the baseline in api/. Run it from the
# module's root.
#
#   apicheck.sh         fail on a change that could break a caller
#   apicheck.sh renew   make today's API the baseline
#
# Renew after a break only once CHANGELOG.md has the upgrade step.
set -euo pipefail

apidiff=golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f
module=$(go list -m)
scratch=$(mktemp -d)
trap 'rm -rf "${scratch:?}"' EXIT
GOBIN=$scratch go install "$apidiff"

# The baseline holds file names, which must not depend on the checkout.
GOFLAGS="$(go env GOFLAGS) -trimpath"
export GOFLAGS

status=0
for name in tasks treesync; do
  baseline=api/pkg-$name.export
  if [ "${1:-}" = renew ]; then
    "$scratch/apidiff" -w "$baseline" "$module/pkg/$name"
  fi
  changes=$("$scratch/apidiff" -incompatible "$baseline" "$module/pkg/$name")
  if [ -n "$changes" ]; then
    printf 'pkg/%s has changed incompatibly:\n%s\n' "$name" "$changes"
    status=1
  fi
done
exit "$status"
