#!/usr/bin/env bash
# Compares the exported API of pkg/... with the baseline in api/. Run it from the
# module's root.
#
#   apicheck.sh         fail on a change that could break a caller
#   apicheck.sh renew   do that, and then make today's API the baseline
#
# To break the API on purpose, delete the package's file in api/, and renew.
set -euo pipefail

apidiff=golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f
module=$(go list -m)
scratch=$(mktemp -d)
trap 'rm -rf "${scratch:?}"' EXIT
GOBIN=$scratch go install "$apidiff"

# apidiff does not look inside a type of another package, even behind an alias.
# So those types, listed here as "option Symlinks", are compared in their own package.
aliases=$(grep -rhE --include='*.go' --exclude='*_test.go' '^type [A-Z]\w* = ' pkg |
  sed -E 's/.* = ([a-z]+)\.([A-Za-z]+).*/\1 \2/' | sort -u)
packages=$(go list ./pkg/... | sed "s|^$module/||")
for name in $(cut -d' ' -f1 <<<"$aliases" | uniq); do
  [ -d "internal/$name" ] && packages+=" internal/$name"
done

baseline_of() { echo "api/${1//\//-}.export"; }

# exported PACKAGE keeps the lines of a report that concern callers.
exported() {
  if [[ $1 == pkg/* ]]; then
    cat
    return
  fi
  local types
  types=$(sed -n "s/^${1#internal/} //p" <<<"$aliases" | paste -sd'|' -)
  grep -E "^- (\(\*)?($types)[.:)]" || true
}

status=0
for baseline in api/pkg-*.export; do
  package=pkg/$(basename "$baseline" .export | cut -d- -f2- | tr - /)
  if [ -e "$baseline" ] && [ ! -d "$package" ]; then
    echo "$package has been removed"
    status=1
  fi
done
for package in $packages; do
  baseline=$(baseline_of "$package")
  if [ ! -e "$baseline" ]; then
    [ "${1:-}" = renew ] && continue
    echo "$package has no baseline; run make api-baseline"
    status=1
    continue
  fi
  changes=$("$scratch/apidiff" -incompatible -allow-internal "$baseline" "$module/$package" | exported "$package")
  if [ -n "$changes" ]; then
    printf '%s has changed incompatibly:\n%s\n' "$package" "$changes"
    status=1
  fi
done

if [ "$status" = 0 ] && [ "${1:-}" = renew ]; then
  # The baseline holds file names, which must not depend on the checkout.
  GOFLAGS="$(go env GOFLAGS) -trimpath"
  export GOFLAGS
  for package in $packages; do
    "$scratch/apidiff" -w "$(baseline_of "$package")" "$module/$package"
  done
fi
exit "$status"
