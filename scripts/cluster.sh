#!/usr/bin/env bash
# Runs a cluster of real partmap processes on this machine.
set -euo pipefail

usage() {
  cat >&2 <<'USAGE'
usage: scripts/cluster.sh start [COUNT | NAME] [SERVE FLAGS...]
       scripts/cluster.sh stop | kill | pause | resume [NAME]
       scripts/cluster.sh status | clean

  start 5   creates nodes A to E (3 by default); later, starts those that are down
  stop B    ends B with SIGTERM; kill uses SIGKILL; without a name, all nodes
  clean     kills all nodes, and deletes their data and logs

CLUSTER_DIR   holds the data and the logs (.cluster in the repository)
CLUSTER_PORT  is A's client port (7400); B's is 10 higher; a peer port is 1 higher
CLUSTER_BIN   is the partmap to run (built from the repository)
USAGE
  exit 2
}

root=$(cd "$(dirname "$0")/.." && pwd)
dir=${CLUSTER_DIR:-$root/.cluster}
[[ $dir == /* ]] || dir=$PWD/$dir
readonly root dir letters=ABCDEFGHI patience_tenths=600

fail() { echo "cluster.sh: $*" >&2; exit 1; }

# Sets size and first_port, which never change once a cluster exists.
load_layout() {
  [[ -f $dir/layout ]] || fail "there is no cluster in $dir; \"scripts/cluster.sh start\" makes one"
  read -r size first_port <"$dir/layout"
}

all_names() { for ((i = 0; i < size; i++)); do echo "${letters:i:1}"; done; }

# Sets names to the one given, or else to all.
choose() {
  names=${1:-$(all_names)}
  [[ -z ${1:-} || (${#1} == 1 && ${letters:0:size} == *"$1"*) ]] || fail "there is no node $1; the nodes are $(all_names | xargs)"
}

address() { # NAME OFFSET
  local before=${letters%%"$1"*}
  echo "127.0.0.1:$((first_port + 10 * ${#before} + $2))"
}

# Prints a running node's process id. The command line is checked, as ids are reused.
pid_of() {
  local pid
  [[ -f $dir/$1.pid ]] && pid=$(<"$dir/$1.pid") &&
    [[ $(ps -ww -o args= -p "$pid") == *" --data-dir $dir/$1 "* ]] && echo "$pid"
}

is_down() { ! pid_of "$1" >/dev/null; }

has_started() { # NAME
  kill -0 "$(<"$dir/$1.pid")" 2>/dev/null || fail "$1 did not start: $(tail -n 1 "$dir/$1.log")"
  grep -q "node started" "$dir/$1.log"
}

await() {
  for ((tenths = 0; tenths < patience_tenths; tenths++)); do
    if "$@"; then return; fi
    sleep 0.1
  done
  fail "gave up waiting for $2; see $dir/$2.log"
}

start() {
  local count='' only='' binary=${CLUSTER_BIN:-$dir/partmap} founders='' started=''
  case ${1:-} in
    [1-9]) count=$1 && shift ;;
    [A-Z]) only=$1 && shift && load_layout ;;
    '' | -*) ;;
    *) usage ;;
  esac
  if [[ ! -f $dir/layout ]]; then
    mkdir -p "$dir"
    echo "${count:-3} ${CLUSTER_PORT:-7400}" >"$dir/layout"
  fi
  load_layout
  [[ ${count:-$size} == "$size" ]] || fail "the cluster in $dir has $size nodes; \"scripts/cluster.sh clean\" deletes it"
  choose "$only"
  [[ -n ${CLUSTER_BIN:-} ]] || go build -C "$root" -o "$binary" .

  for name in $(all_names); do founders+="${founders:+,}$name=$(address "$name" 1)"; done
  for name in $names; do
    is_down "$name" || continue
    if [[ -f $dir/$name.log ]]; then cat "$dir/$name.log" >>"$dir/$name.earlier.log"; fi
    : >"$dir/$name.log"
    nohup "$binary" serve --name "$name" --data-dir "$dir/$name" --listen "$(address "$name" 0)" \
      --cluster "$founders" "$@" </dev/null >>"$dir/$name.log" 2>&1 &
    echo $! >"$dir/$name.pid"
    started+=" $name"
  done
  for name in $started; do await has_started "$name"; done
  status
}

send() { # SIGNAL
  local pid
  for name in $names; do
    if pid=$(pid_of "$name"); then kill "-$1" "$pid" 2>/dev/null || true; fi
  done
}

end() { # SIGNAL
  send "$1"
  send CONT # a paused node cannot act on SIGTERM
  for name in $names; do await is_down "$name"; done
}

status() {
  local pid state endpoints=''
  for name in $(all_names); do
    if pid=$(pid_of "$name"); then state="process $pid"; else state=down; fi
    echo "$name  $(address "$name" 0)  $state"
    endpoints+="${endpoints:+,}$(address "$name" 0)"
  done
  echo "export PARTMAP_ENDPOINTS=$endpoints"
}

clean() {
  end KILL
  for name in $names; do rm -rf "${dir:?}/$name" "$dir/$name".{pid,log,earlier.log}; done
  rm -f "$dir/layout" "$dir/partmap"
  rmdir "$dir" 2>/dev/null || true # it may hold the user's own files
}

command=${1:-}
case $command in
  start) start "${@:2}" ;;
  stop | kill | pause | resume | status | clean)
    [[ $# -le 2 && ($command != clean || $# == 1) ]] || usage
    load_layout
    choose "${2:-}"
    case $command in
      stop) end TERM ;;
      kill) end KILL ;;
      pause) send STOP ;;
      resume) send CONT ;;
      *) "$command" ;;
    esac
    ;;
  *) usage ;;
esac
