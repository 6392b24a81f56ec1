#!/bin/sh
# Builds release archives, and checksums.txt, in dist/ or in $DIST.
#
#   deploy/release.sh 1.2.0               # Linux and macOS, on amd64 and arm64
#   deploy/release.sh 1.2.0 linux/arm64   # only the targets named
set -eu

case ${1:-} in
'' | -* | *[!A-Za-z0-9.+_-]*)
	echo "usage: $0 <version> [<os>/<arch>...]" >&2
	exit 2
	;;
esac
version=$1
shift
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${DIST:=$root/dist}"
dist=$(cd "$DIST" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cd "$root"

for target; do
	os=${target%/*} arch=${target#*/}
	name=mcpgate_${version}_${os}_${arch}
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build \
		-ldflags "-s -w -X github.com/mcpgate/mcpgate/gateway.version=$version" \
		-o "$stage/$name/mcpgate" ./deploy/mcpgate
	cp -R Caddyfile README.md docs deploy/examples "$stage/$name"
	tar -czf "$dist/$name.tar.gz" -C "$stage" "$name"
	echo "$dist/$name.tar.gz"
done

cd "$dist"
if command -v sha256sum >/dev/null; then
	sha256sum "mcpgate_${version}_"*.tar.gz
else
	shasum -a 256 "mcpgate_${version}_"*.tar.gz
fi >checksums.txt
