# shellcheck shell=sh disable=SC2034 # The scripts that read this one use its variables.
# Sets `name` and `program`, of this machine's release archive and the binary in it, and defines `sha256`.

case $(uname -s) in
    # Windows on Arm runs the x64 binary.
    MINGW* | MSYS* | CYGWIN*) name=wmcp-Windows-x86_64 program=wmcp.exe ;;
    *) name="wmcp-$(uname -s)-$(uname -m)" program=wmcp ;;
esac

# Git for Windows and small Linux images have only the first, and older macOS only the second.
sha256() {
    if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi
}
