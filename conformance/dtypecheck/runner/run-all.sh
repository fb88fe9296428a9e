#!/bin/sh
# Runs a program on each folder in folders.txt, and keeps its exit status and what it prints.
#     sh run-all.sh [timeout 30] PROGRAM [ARGUMENT]...
# A folder that has a status.txt is skipped, so a run that broke off can go on.
[ $# -gt 0 ] || { echo "usage: sh run-all.sh PROGRAM [ARGUMENT]..." >&2; exit 2; }
command -v "$1" >/dev/null || { echo "run-all.sh: there is no program $1" >&2; exit 2; }
root=$(dirname "$0")
uname -sm >"$root/platform.txt"
while IFS= read -r name; do
    folder=$root/$name
    [ -s "$folder/status.txt" ] && continue
    rm -f "$folder"/test_data_set_*/actual_*.pb
    "$@" "$folder" </dev/null >"$folder/log.txt" 2>&1
    echo $? >"$folder/status.txt"
done <"$root/folders.txt"
