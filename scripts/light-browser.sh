#!/bin/sh
# The browser of most tests: Chromium's headless shell, with as few helper processes as it works with.
set -eu

for switch in "$@"; do
    shift
    case $switch in
        # Chromium heeds only the last list of features.
        --enable-features=*) switch="$switch,NetworkServiceInProcess2" ;;
        # The sandbox needs the zygote.
        --no-sandbox) set -- "$@" --no-zygote ;;
    esac
    set -- "$@" "$switch"
done

shell=$(command -v chrome-headless-shell || command -v chromium-headless-shell)
exec "$shell" --disable-gpu --disable-software-rasterizer --in-process-gpu "$@"
