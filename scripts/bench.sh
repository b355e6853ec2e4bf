#!/usr/bin/env bash
# Builds partmap and runs the named benchmarks, or all of them; -h lists them
# and the flags. For one quick row:
#   scripts/bench.sh speed -rows write-go -systems partmap -rounds 1 -duration 2s
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

# Kept between runs, so that an unchanged program is not linked again.
readonly bin=$root/bench/bin
export CGO_ENABLED=0 # as both systems are released
go build -C "$root" -o "$bin/partmap" .
go build -C "$root/bench" -o "$bin/bench" .
exec "$bin/bench" -partmap "$bin/partmap" "$@"
