#!/usr/bin/env bash
# Installs the last commit with "go install MODULE@latest", as a user would, from a local git URL.
# shellcheck source=scripts/check-lib.sh
source "$(dirname "$0")/check-lib.sh"

readonly version=v0.0.1
module=$(go -C "$root" list -m)
cd "$scratch"

# A repository of its own, since the checkout may be shallow and has no such tag.
export GIT_CONFIG_GLOBAL=/dev/null
git init -q -b main origin
git -C "$root" archive HEAD | tar -x -C origin
git -C origin add --force .
git -C origin -c user.name=check -c user.email=check@localhost commit -q -m Release
git -C origin tag "$version"

# A module cache of its own keeps that version out of the real one, which supplies the dependencies.
proxy=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
GOPRIVATE=${module%/*} GOPROXY=$proxy GOMODCACHE=$scratch/modules GOBIN=$scratch/bin CGO_ENABLED=0 \
  GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 \
  GIT_CONFIG_KEY_0=url.file://$scratch/origin.insteadOf GIT_CONFIG_VALUE_0=https://$module \
  go install -modcacherw -trimpath "$module@latest"

expect "partmap $version" bin/partmap version
start_node bin/partmap serve
write_and_read bin/partmap
stop_node
