#!/usr/bin/env bash
# Kills, pauses and splits a real cluster under load for DURATION, such as 10m,
# and checks that what its clients saw is linearizable. SEED repeats the choice
# of faults, though not their timing.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ $# -lt 1 || $# -gt 2 || $1 != [0-9]*[smh] ]]; then
  echo "usage: scripts/faults.sh DURATION [SEED], such as scripts/faults.sh 10m" >&2
  exit 2
fi
exec go test ./e2e -count=1 -v -timeout=0 -run '^TestHistoryIsLinearizableThroughFaults$' -faults.for="$1" -faults.seed="${2:-0}"
