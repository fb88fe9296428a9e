#!/bin/sh
# Runs a program on each folder in folders.txt, and keeps its exit status and what it prints.
#     sh run-all.sh [timeout 30] PROGRAM [ARGUMENT]...
# The same command goes on with a run that broke off. A new run moves old results to earlier-results.
[ $# -gt 0 ] || { echo "usage: sh run-all.sh PROGRAM [ARGUMENT]..." >&2; exit 2; }
command -v "$1" >/dev/null || { echo "run-all.sh: there is no program $1" >&2; exit 2; }
root=$(dirname "$0")
earlier=$root/earlier-results

set_aside() {
    for file; do
        [ -e "$file" ] || continue
        target=$earlier.partial/${file#"$root"/}
        mkdir -p "${target%/*}" && mv "$file" "$target" || exit 2
    done
}

run="$(uname -sm): $*"
if [ "$run" = "$(cat "$root/unfinished.txt" 2>/dev/null)" ]; then
    echo "Going on with the run that broke off." >&2
else
    set_aside "$root/unfinished.txt" "$root/platform.txt"
    while IFS= read -r name; do
        set_aside "$root/$name/status.txt" "$root/$name/log.txt" "$root/$name"/test_data_set_*/actual_*.pb
    done <"$root/folders.txt"
    if [ -d "$earlier.partial" ]; then
        rm -rf "$earlier" && mv "$earlier.partial" "$earlier" || exit 2
        echo "Moved the results of an earlier run to $earlier." >&2
    fi
    uname -sm >"$root/platform.txt"
    printf '%s\n' "$run" >"$root/unfinished.txt"
fi
while IFS= read -r name; do
    folder=$root/$name
    [ -s "$folder/status.txt" ] && continue
    rm -f "$folder"/test_data_set_*/actual_*.pb
    "$@" "$folder" </dev/null >"$folder/log.txt" 2>&1
    echo $? >"$folder/status.txt"
done <"$root/folders.txt"
rm -f "$root/unfinished.txt"
