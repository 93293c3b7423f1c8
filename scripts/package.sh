#!/bin/sh
# Builds wmcp for this machine and packs it as dist/wmcp-SYSTEM-MACHINE.tar.gz, with a checksum.
set -eu
cd "$(dirname "$0")/.."
. scripts/archive.sh

# Windows does not come with Visual C++'s runtime.
[ "$program" = wmcp ] || export RUSTFLAGS="${RUSTFLAGS:-} -C target-feature=+crt-static"
binary="${CARGO_TARGET_DIR:-target}/release/$program"
cargo build --locked --release --package wmcp
mkdir -p "dist/$name/completions"
cp -R "$binary" LICENSE README.md docs examples schemas "dist/$name/"
"$binary" completions bash >"dist/$name/completions/wmcp.bash"
"$binary" completions zsh >"dist/$name/completions/_wmcp"
"$binary" completions fish >"dist/$name/completions/wmcp.fish"
cd dist
tar -czf "$name.tar.gz" "$name"
rm -r "$name"
sha256 "$name.tar.gz" >"$name.tar.gz.sha256"
echo "dist/$name.tar.gz"
