#!/bin/sh
# For RUSTC_WORKSPACE_WRAPPER: compiles a crate with clippy's lints on, and fails on any warning.
exec clippy-driver "$@" --deny warnings
