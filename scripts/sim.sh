#!/usr/bin/env bash
# Runs the simulator: scripts/sim.sh [COUNT [FIRST_SEED [-trace-events]]]
set -euo pipefail
cd "$(dirname "$0")/.."
exec go test ./sim -count=1 -timeout=0 -run '^TestPromisesHoldUnderRandomFaults$' -v \
	-seeds "${1:-10000}" -seed "${2:-1}" "${@:3}"
