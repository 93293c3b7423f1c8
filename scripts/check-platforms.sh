#!/bin/sh
# Type-checks and lints the whole workspace, tests included, as it is on Windows and on macOS.
set -eu
cd "$(dirname "$0")/.."

targets="x86_64-pc-windows-msvc aarch64-apple-darwin"
export RUSTC_WORKSPACE_WRAPPER="$PWD/scripts/clippy-as-rustc.sh"
# shellcheck disable=SC2046,SC2086 # Lists of targets.
if ! rustup --quiet target add $targets; then
    # conda-forge has both standard libraries only for 1.96, whose clippy has other lints.
    echo "rustup cannot add the targets, so conda-forge's Rust is used. That takes micromamba." >&2
    rust="$PWD/target/platforms-rust"
    [ -x "$rust/bin/cargo" ] || micromamba create --yes --quiet --no-deps --channel conda-forge --prefix "$rust" \
        rust=1.96.0 $(printf ' rust-std-%s=1.96.0' "$(rustc --print host-tuple)" $targets)
    export PATH="$rust/bin:$PATH" CARGO_TARGET_DIR="$rust/target" RUSTC_WORKSPACE_WRAPPER=""
fi

# Nothing is linked, so the C code of dependencies need not be compiled, and no SDK is needed.
export TARGET_CC="$PWD/scripts/no-cc.sh" TARGET_AR="$PWD/scripts/no-cc.sh" AWS_LC_SYS_PREBUILT_NASM=1
# shellcheck disable=SC2046,SC2086 # A flag for each target.
cargo check --locked --workspace --all-targets $(printf ' --target %s' $targets) "$@"
