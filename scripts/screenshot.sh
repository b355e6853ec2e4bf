#!/usr/bin/env bash
# Takes docs/playground.png anew, in the middle of the playground's guided split.
# Given a directory, it saves every page that the browser tests visit there instead.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)

# With CI set, a missing browser is an error and not a skip.
shoot() { CI=true go -C "$root" test -count=1 ./browsertest "$@"; }

if [[ $# -gt 0 ]]; then
  mkdir -p -- "$1"
  shoot -screenshots "$(cd -- "$1" && pwd)"
  exit
fi

pictures=$(mktemp -d)
trap 'rm -rf "$pictures"' EXIT
shoot -run TestTheStoryOfASplit -screenshots "$pictures"
cp "$pictures/playground.png" "$root/docs/playground.png"
echo "wrote docs/playground.png"
