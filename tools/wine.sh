#!/usr/bin/env bash
# Runs Windows programs and tests under Wine 10, which it installs with
# debootstrap into a folder of its own (about 2 GB). Needs root, and paths
# without spaces. Several runs may share the folder.
#
#   wine.sh DIR setup            install into DIR, unless that is done
#   wine.sh DIR run X.exe ARGS   run a program, in C:\
#   wine.sh DIR test ARGS        from the module's root: go test ARGS, for Windows
set -euo pipefail

self=$(realpath "$0")
dir=$(realpath -m "${1:?usage: wine.sh DIR setup|run|test}")
verb=${2:?usage: wine.sh DIR setup|run|test}
shift 2
drive=${dir:?}/prefix/drive_c
temp=${drive:?}/users/root/AppData/Local/Temp

# inside CWD COMMAND runs a command in the folder. /proc is mounted in a private
# namespace, so it needs no unmounting. Wine's services must not inherit the lock.
inside() {
  unshare --mount-proc="${dir:?}/proc" chroot "$dir" env -i -C "${1#"$dir"}" \
    PATH=/usr/bin:/usr/lib/wine HOME=/root LC_ALL=C.UTF-8 XDG_RUNTIME_DIR=/tmp \
    WINEPREFIX=/prefix WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=;winemenubuilder.exe=' \
    "${@:2}" 9>&-
}

setup() {
  mkdir -p "$dir"
  exec 9>"${dir:?}/setup.lock"
  flock 9
  [ -e "${dir:?}/ready" ] && return
  export DEBIAN_FRONTEND=noninteractive PATH=$PATH:/usr/sbin:/sbin
  if ! command -v debootstrap >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq debootstrap
  fi
  # Debian 13 is the first whose Wine runs what Go 1.26 builds.
  debootstrap --variant=minbase trixie "$dir" >/dev/null
  chroot "$dir" apt-get install -y -qq --no-install-recommends -o Dpkg::Options::=--force-unsafe-io wine wine64 >/dev/null
  chroot "$dir" apt-get clean
  mkdir -p "${drive:?}/run"
  inside "$drive" sh -c 'wine64 wineboot --init && wineserver64 -w'
  # Leave programs no way out of C:.
  rm "${dir:?}/prefix/dosdevices/z:"
  find "${drive:?}/users" -type l -delete
  touch "${dir:?}/ready"
}

# join makes this run one of Wine's users, and gives it a scratch folder.
join() {
  exec 9>"${dir:?}/users.lock"
  flock --shared 9
  scratch=$(mktemp -d "${drive:?}/run/XXXXXX")
  trap leave EXIT
  # Wine remembers watched subdirectories by inode number even after they are gone,
  # and sends no event for a new one that reuses a number. A tmpfs reuses none.
  flock "${dir:?}/setup.lock" sh -c 'mountpoint -q "$0" || mount -t tmpfs tmpfs "$0"' "${temp:?}"
  # Wine has no subst, so a second drive letter for a folder stands ready.
  mkdir -p "${drive:?}/second-letter/src"
  [ -L "${dir:?}/prefix/dosdevices/y:" ] || ln -sfn ../drive_c/second-letter/src "${dir:?}/prefix/dosdevices/y:"
  # Wine's services outlive a program and keep its output open, so they start apart.
  inside "$drive" sh -c 'wineserver64 -p; wine64 cmd /c exit' </dev/null >/dev/null 2>&1
}

# leave stops Wine if no other run is using it.
leave() {
  rm -rf "${scratch:?}"
  if flock --exclusive --nonblock 9; then
    inside "$drive" wineserver64 -k || true
    umount --lazy "${temp:?}"
  fi
}

# launch CWD X.exe ARGS runs a copy of a program, since Wine sees only C:.
launch() {
  local bin
  bin=$(mktemp -d "${scratch:?}/XXXXXX")
  cp "$2" "${bin:?}/"
  local copy="C:${bin#"$drive"}/${2##*/}"
  inside "$1" wine64 "${copy//\//\\}" "${@:3}"
}

# summarize cuts the output of go test -v down to the failures, the reasons for
# skipping and the counts.
summarize() {
  awk '
    /^=== (RUN|CONT|NAME|PAUSE) / { test = $3; next }
    /^ *--- PASS: / { passed++; delete said[$3]; test = ""; next }
    /^ *--- SKIP: / { skipped++; reasons[last[$3]]++; delete said[$3]; test = ""; next }
    /^ *--- FAIL: / { failed++; printf "%s\n%s", $0, said[$3]; delete said[$3]; test = ""; next }
    /^(PASS|FAIL)$|\[no test files\]$/ { next }
    /^(panic: |fatal error: |ok |FAIL\t)/ { test = "" }
    test == "" { print; fflush(); next }
    { said[test] = said[test] $0 "\n"; sub(/^ *([^ ]+\.go:[0-9]+: )?/, ""); if ($0 != "") last[test] = $0 }
    END {
      for (reason in reasons) printf "%5d skipped: %s\n", reasons[reason], reason | "sort -rn"
      close("sort -rn")
      printf "Under Wine: %d passed, %d skipped, %d failed\n", passed, skipped, failed
    }'
}

case $verb in
setup) setup ;;
run)
  join
  launch "$drive" "$@"
  ;;
test)
  join
  mkdir "${scratch:?}/src"
  tar -c --exclude=./.git --exclude=./bin --exclude=./dist --exclude=./scratch . | tar -x -C "${scratch:?}/src"
  GOOS=windows go test -v -exec "$self $dir test-binary $scratch $PWD" "$@" 9>&- | summarize
  ;;
test-binary) # What go test calls, in a package's folder.
  scratch=$1
  # Under Wine every descendant inherits the output, whatever handles it was given.
  # go test would wait on a pipe for one that a test has orphaned by killing its parent.
  output=$(mktemp "${scratch:?}/output.XXXXXX")
  trap 'cat "$output"' EXIT
  launch "${scratch:?}/src${PWD#"$2"}" "${@:3}" >>"$output" 2>&1
  ;;
*)
  echo "unknown verb: $verb" >&2
  exit 2
  ;;
esac
