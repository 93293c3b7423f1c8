#!/bin/sh
# For check-platforms.sh: stands in for a C compiler and its archiver, and leaves an empty file for each output.
previous=""
for argument in "$@"; do
    case "$previous $argument" in
        "-o "* | "cq"*" "*.a) : >"$argument" ;;
        *" -Fo"*) : >"${argument#-Fo}" ;;
        *" -out:"*) : >"${argument#-out:}" ;;
    esac
    previous=$argument
done
