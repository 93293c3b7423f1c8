#!/bin/sh
# Type-checks and lints the whole workspace, tests included, as it is on Windows and on macOS.
set -eu
cd "$(dirname "$0")/.."

targets="x86_64-pc-windows-msvc aarch64-apple-darwin"
# shellcheck disable=SC2086 # A list of targets.
rustup --quiet target add $targets

# Nothing is linked, so the C code of dependencies need not be compiled, and no SDK is needed.
export TARGET_CC="$PWD/scripts/no-cc.sh" TARGET_AR="$PWD/scripts/no-cc.sh" AWS_LC_SYS_PREBUILT_NASM=1
export RUSTC_WORKSPACE_WRAPPER="$PWD/scripts/clippy-as-rustc.sh"
# shellcheck disable=SC2046,SC2086 # A flag for each target.
cargo check --locked --workspace --all-targets $(printf ' --target %s' $targets) "$@"
