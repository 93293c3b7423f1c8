name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

env:
  WMCP_OFFLINE: "1"

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-26, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      # Snapshots and scripts keep their line feeds on Windows.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          # The oldest that is supported, and one that expands the patterns of `npm test` where the shell does not.
          node-version: ${{ runner.os == 'Linux' && '20' || '24' }}
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - uses: Swatinem/rust-cache@v2

      - if: runner.os == 'Linux'
        run: .ci/run

      - if: runner.os != 'Linux'
        run: npm ci --no-audit --no-fund
      - if: runner.os != 'Linux'
        run: cargo test --locked --workspace --all-targets --no-fail-fast
      - if: runner.os != 'Linux' && !cancelled()
        run: npm test
