#!/usr/bin/env bash
# Checks the systemd units, the example settings and the alert rules against a partmap program.
# shellcheck source=scripts/check-lib.sh
source "$(dirname "$0")/check-lib.sh"

[[ -x ${1:-}/partmap ]] || fail "usage: scripts/check-deploy.sh DIR, where DIR holds partmap and deploy/"
cd "$1"

# verify wants the program to exist, and only prints a warning for a misspelt key.
for unit in partmap.service partmap-backup.service partmap-backup.timer; do
  sed "s|^ExecStart=/usr/local/bin/|ExecStart=$PWD/|" "deploy/$unit" >"$scratch/$unit"
  complaints=$(systemd-analyze verify "$scratch/$unit" 2>&1) || fail "$complaints"
  [[ $complaints != *"$unit"* ]] || fail "$complaints"
  [[ $unit != *.service ]] || systemd-analyze security --offline=true --threshold=15 "$scratch/$unit" | tail -n 1
done

help=$(./partmap serve --help)
sed -n 's/^#\{0,1\}\([a-z-]*\): .*/\1/p' deploy/partmap.yaml | while read -r key; do
  [[ $help == *"  --$key "* ]] || fail "deploy/partmap.yaml has the key $key, which is no flag of serve"
done
start_node ./partmap serve --config deploy/partmap.yaml --data-dir "$scratch/data"
write_and_read ./partmap

# The backup unit's own command and variable, with its directory moved here.
mkdir "$scratch/partmap-backup"
read -ra backup < <(sed -n "s|/var/lib/|$scratch/|; s|^ExecStart=||p" "$scratch/partmap-backup.service")
env "$(sed -n 's/^Environment=//p' deploy/partmap-backup.service)" PARTMAP_ENDPOINTS="$address" "${backup[@]}"
./partmap inspect "$scratch"/partmap-backup/*.backup

# Only a blocked autopilot has a series, and this one is, since no server holds a lease.
./partmap autopilot on --endpoints "$address" >/dev/null
for ((tenth = 0; tenth < patience_tenths; tenth++)); do
  curl --fail --silent --show-error --noproxy '*' "http://$address/metrics" >"$scratch/metrics"
  ! grep -q '^partmap_autopilot_blocked' "$scratch/metrics" || break
  sleep 0.1
done
stop_node

promtool check rules --lint-fatal deploy/alerts.yml
promtool test rules "$root/deploy/alerts_test.yml"
grep -o 'partmap_[a-z0-9_]*' deploy/alerts.yml | sort -u | while read -r metric; do
  grep -q "^${metric}[{ ]" "$scratch/metrics" || fail "deploy/alerts.yml names $metric, which a running node does not export"
done
grep -o 'figure="[a-z_]*"' deploy/alerts.yml | sort -u | while read -r figure; do
  grep -qF "$figure" "$scratch/metrics" || fail "deploy/alerts.yml names $figure, which a running node does not export"
done
sed -n 's/.*- alert: //p' deploy/alerts.yml | while read -r alert; do
  grep -qw "$alert" "$root/deploy/alerts_test.yml" || fail "deploy/alerts_test.yml has no test of $alert"
done
