#!/usr/bin/env bash
# Builds the static release archives, and their checksums.
set -euo pipefail

usage() {
  cat >&2 <<'USAGE'
usage: scripts/release.sh [TARGET...]

TARGET   is linux/amd64, linux/arm64, darwin/amd64 or darwin/arm64 (all four)
VERSION  is stamped into the program and names the archives (git describe)
DIST     receives the archives and SHA256SUMS (dist in the repository)
USAGE
  exit 2
}

fail() { echo "release.sh: $*" >&2; exit 1; }

targets=("$@")
(($#)) || targets=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64)
for target in "${targets[@]}"; do
  [[ $target =~ ^(linux|darwin)/(amd64|arm64)$ ]] || usage
done

root=$(cd "$(dirname "$0")/.." && pwd)
dist=${DIST:-$root/dist}
[[ $dist == /* ]] || dist=$PWD/$dist
cd "$root"

version=${VERSION:-$(git describe --tags --always --dirty)} || fail "this is no git checkout; set VERSION, as in VERSION=v1.2.3"
[[ $version =~ ^[A-Za-z0-9][A-Za-z0-9.+-]*$ ]] || fail "the version '$version' has more than letters, digits and . + -; set VERSION, as in VERSION=v1.2.3"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
umask 022
mkdir -p "$dist"

for target in "${targets[@]}"; do
  name=partmap_${version}_${target/\//_}
  mkdir -p "$stage/$name/deploy"
  CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} go build -trimpath -o "$stage/$name/partmap" \
    -ldflags "-s -w -X $(go list -m)/cli.stampedVersion=$version" .
  cp LICENSE "$stage/$name"
  GOOS=${target%/*} GOARCH=${target#*/} scripts/notices.sh >"$stage/$name/THIRD_PARTY_NOTICES"
  cp deploy/{partmap.service,partmap.yaml,partmap-backup.service,partmap-backup.timer,alerts.yml,grafana.json} "$stage/$name/deploy"
  tar -C "$stage" --owner=0 --group=0 --numeric-owner -czf "$dist/$name.tar.gz" "$name"
  echo "$dist/$name.tar.gz"
done

cd "$dist"
shasum -a 256 "partmap_${version}_"*.tar.gz >SHA256SUMS
