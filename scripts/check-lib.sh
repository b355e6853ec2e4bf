# shellcheck shell=bash
# Shared by the check-*.sh scripts: a scratch directory, and one node at a time.
set -euo pipefail

readonly patience_tenths=600
# shellcheck disable=SC2034 # for the scripts that source this one
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
node_pid=

# The caller's own settings must not point a check at a real cluster.
unset "${!PARTMAP_@}"

fail() { echo "${0##*/}: $*" >&2; exit 1; }

# end_node ends the node, if one runs, whatever its exit status.
end_node() {
  [[ -n $node_pid ]] || return 0
  kill "$node_pid" 2>/dev/null || true
  wait "$node_pid" || true
  node_pid=
}
trap 'end_node; rm -rf "$scratch"' EXIT

# start_node COMMAND... runs a "partmap serve" command on free ports, and sets address.
start_node() {
  : >"$scratch/log"
  "$@" --listen 127.0.0.1:0 --peer-listen 127.0.0.1:0 >>"$scratch/log" 2>&1 &
  node_pid=$!
  for ((tenth = 0; tenth < patience_tenths; tenth++)); do
    address=$(sed -n 's/.*node started.* listen=\([^ ]*\).*/\1/p' "$scratch/log")
    [[ -z $address ]] || return 0
    kill -0 "$node_pid" 2>/dev/null || break
    sleep 0.1
  done
  fail "the node did not start: $(cat "$scratch/log")"
}

stop_node() {
  kill "$node_pid"
  wait "$node_pid" || fail "the node did not stop cleanly: $(cat "$scratch/log")"
  node_pid=
}

# expect WANT COMMAND... fails unless the command prints WANT.
expect() {
  local want=$1 got
  shift
  got=$("$@")
  [[ $got == "$want" ]] || fail "$* printed '$got', and not '$want'"
}

# write_and_read PARTMAP... uses that command as the running node's client.
write_and_read() {
  "$@" set p7 s4 --endpoints "$address" --timeout 1m >/dev/null
  expect s4 "$@" get p7 --endpoints "$address" --timeout 1m
}
