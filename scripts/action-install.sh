#!/bin/sh
# For action.yml: puts wmcp on PATH, from the release of the commit that REF names, or else built from this checkout.
set -eu

command -v wmcp >/dev/null && exit 0
cd "$(dirname "$0")/.."
. scripts/archive.sh
tag="v$(sed -n 's/^version = "\(.*\)".*/\1/p' Cargo.toml | head -n 1)"
folder="$RUNNER_TEMP/wmcp-install"
mkdir -p "$folder/bin"

commit_of() {
    gh api "repos/$REPOSITORY/commits/$1" --jq .sha 2>/dev/null
}

# A moving tag, a branch or a SHA is released if it is at the commit of its version's tag.
is_released() {
    [ -n "${REF:-}" ] || return 1
    [ "$REF" != "$tag" ] || return 0
    released=$(commit_of "$tag") && [ "$released" = "$(commit_of "$REF")" ]
}

if is_released && gh release download "$tag" --repo "$REPOSITORY" --pattern "$name.tar.gz*" --dir "$folder" --clobber; then
    cd "$folder"
    if [ "$(sha256 "$name.tar.gz" | cut -d ' ' -f 1)" != "$(cut -d ' ' -f 1 "$name.tar.gz.sha256")" ]; then
        echo "::error::$name.tar.gz of $tag does not match its checksum."
        exit 2
    fi
    tar -xzf "$name.tar.gz"
    mv "$name/$program" bin/
elif command -v cargo >/dev/null; then
    echo "::notice::No release has $name for ${REF:-this checkout}, so wmcp is built, which takes minutes."
    cargo install --locked --path crates/wmcp --root "$folder"
else
    echo "::error::No release has $name for ${REF:-this checkout}, and there is no cargo to build it with."
    exit 2
fi
echo "$folder/bin" >>"$GITHUB_PATH"
