#!/bin/sh
# Installs what building and testing need, where it is missing. `node` installs Node instead, and `lint` shellcheck.
# `test` adds the headless shell on Debian, where it makes the tests faster.
set -eu

has() {
    for name in "$@"; do
        command -v "$name" >/dev/null 2>&1 && return 0
    done
    return 1
}

has_browser() {
    [ -n "${WMCP_CHROME:-}" ] ||
        has google-chrome-stable google-chrome chrome chromium chromium-browser microsoft-edge-stable microsoft-edge \
            chrome-headless-shell chromium-headless-shell ||
        [ -d "/Applications/Google Chrome.app" ] || [ -d /Applications/Chromium.app ] || [ -d "/Applications/Microsoft Edge.app" ]
}

is_debian() {
    has apt-get && grep -qs '^ID=debian' /etc/os-release
}

missing=""
if [ "${1:-}" = node ]; then
    has npm || missing="$missing nodejs npm"
elif [ "${1:-}" = lint ]; then
    has shellcheck || missing="$missing shellcheck"
else
    has cargo || { echo "Install Rust 1.95 or later first: https://rustup.rs" >&2; exit 2; }
    has cc || missing="$missing build-essential"
    has ps || missing="$missing procps"
    has_browser || missing="$missing chromium"
    if [ "${1:-}" = test ] && [ -z "${WMCP_CHROME:-}" ] && is_debian; then
        has chrome-headless-shell chromium-headless-shell || missing="$missing chromium-headless-shell"
    fi
fi

if [ -n "$missing" ]; then
    if ! is_debian; then
        echo "Install these, or their equivalents, and run this again:$missing" >&2
        echo "For chromium, Chrome or Edge 156 or later will do; WMCP_CHROME names one that is not on PATH." >&2
        exit 2
    fi
    as_root="env"
    [ "$(id -u)" -eq 0 ] || as_root="sudo env"
    $as_root apt-get update -qq
    # shellcheck disable=SC2086 # A list of packages.
    $as_root DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
    case "$missing " in *" chromium "*) $as_root DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium-sandbox fonts-liberation ;; esac
fi
