name: Release

on:
  push:
    # Not a moving tag such as v1.
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]
  # Builds and tests everything, and publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      platforms: ${{ steps.list.outputs.platforms }}
    steps:
      - uses: actions/checkout@v6
      - name: The tag is Cargo's version
        if: github.event_name == 'push'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - id: list
        run: |
          node --input-type=module >>"$GITHUB_OUTPUT" <<'END'
          import { PLATFORMS } from "./packages/cli/src/platforms.js";
          console.log("platforms=" + JSON.stringify(PLATFORMS));
          END

  test:
    uses: ./.github/workflows/ci.yml

  build:
    name: ${{ matrix.platform.name }}
    needs: plan
    strategy:
      fail-fast: false
      matrix:
        platform: ${{ fromJSON(needs.plan.outputs.platforms) }}
    runs-on: ${{ matrix.platform.runner }}
    timeout-minutes: 90
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95

      - name: Build the archive
        if: ${{ !matrix.platform.image }}
        run: scripts/package.sh
      # The container has the usual linker, so the binary is linked with layout.ld.
      - name: Build the archive against an old glibc
        if: matrix.platform.image
        env:
          IMAGE: ${{ matrix.platform.image }}
        run: |
          docker run --rm --user "$(id -u):$(id -g)" --env CARGO_HOME=/tmp/cargo \
            --volume "$(rustc --print sysroot):/rust:ro" --volume "$PWD:/wmcp" --workdir /wmcp \
            "$IMAGE" sh -c 'PATH="/rust/bin:$PATH" scripts/package.sh'

      - name: Pack for npm
        run: |
          . scripts/archive.sh
          npm ci --no-audit --no-fund
          node scripts/pack-npm.mjs "target/release/$program"

      # Not every runner comes with Chrome.
      - name: Install a browser
        run: |
          node node_modules/@playwright/test/cli.js install --with-deps --no-shell chromium
          echo "WMCP_CHROME=$(node -p 'require("@playwright/test").chromium.executablePath()')" >>"$GITHUB_ENV"
      - name: Allow its sandbox
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Test the tarballs that will be published
        env:
          WMCP_TARBALLS: target/npm
        run: node --test packages/cli/test/install.test.mjs

      - uses: actions/upload-artifact@v7
        with:
          name: archive-${{ matrix.platform.name }}
          path: dist/
          if-no-files-found: error
      - uses: actions/upload-artifact@v7
        with:
          name: npm-${{ matrix.platform.name }}
          path: target/npm/
          if-no-files-found: error

  publish-archives:
    if: github.event_name == 'push'
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: archive-*
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --generate-notes \
            --prerelease=${{ contains(github.ref_name, '-') }}

  publish-npm:
    if: github.event_name == 'push'
    needs: [test, build]
    runs-on: ubuntu-24.04
    environment: npm
    permissions:
      id-token: write
    steps:
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - uses: actions/download-artifact@v8
        with:
          pattern: npm-*
      # The binaries go first, so that wmcp-cli never names one that is missing. A second attempt skips what is done.
      - env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
          CHANNEL: ${{ contains(github.ref_name, '-') && 'next' || 'latest' }}
        run: |
          # Only a package's first version needs the token. Later ones use trusted publishing.
          if [ -n "$NPM_TOKEN" ]; then
            registry=$(npm config get registry)
            npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          fi
          version=${GITHUB_REF_NAME#v}
          publish() {
            if [ "$(npm view "$2@$version" version 2>/dev/null)" != "$version" ]; then
              npm publish "./$1/$2-$version.tgz" --provenance --access public --tag "$CHANNEL"
            fi
          }
          for folder in npm-*; do publish "$folder" "${folder#npm-}"; done
          publish npm-wmcp-cli-linux-x64 wmcp-cli
          publish npm-wmcp-cli-linux-x64 wmcp-kit
