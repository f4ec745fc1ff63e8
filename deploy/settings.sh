# shellcheck shell=bash
# Reads and writes files of NAME=VALUE lines. They hold secrets, so they are parsed and never
# sourced, and no value reaches a message or another program's arguments.

declare -A settings=()

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

# read_settings FILE: add the file's values to `settings`. It takes what systemd and the shell agree
# on, and also `export`, a comment after a value, and the BOM and line ends of Windows.
read_settings() {
    local LC_ALL=C line name value number=0
    local assignment='^(export[[:space:]]+)?([A-Za-z_][A-Za-z0-9_]*)[[:space:]]*=(.*)$'
    [[ -r $1 && ! -d $1 ]] || die "cannot read $1"
    while read -r line || [[ $line ]]; do
        number=$((number + 1))
        line=${line#$'\xef\xbb\xbf'} line=${line%$'\r'}
        [[ $line =~ ^[[:space:]]*([#\;]|$) ]] && continue
        [[ $line =~ $assignment ]] || die "line $number of $1 is not NAME=VALUE in UTF-8"
        name=${BASH_REMATCH[2]}
        value=$(unquote "${BASH_REMATCH[3]}") ||
            die "line $number of $1 must be one whole value: see to its quotes and backslashes"
        settings[$name]=$value
    done <"$1"
}

# Print the value that the text after `=` stands for, or fail if it is not one whole value.
unquote() {
    local end='[[:space:]]*([[:space:]]#.*)?$'
    local single="^[[:space:]]*'([^']*)'$end"
    local double='^[[:space:]]*"(([^"\]|\\.)*)"'$end
    local bare='^[[:space:]]*(([^[:space:]"'\''\]|\\.)([^\]|\\.)*)?$'
    if [[ $1 =~ $single ]]; then
        printf %s "${BASH_REMATCH[1]}"
    elif [[ $1 =~ $double ]]; then
        printf %s "${BASH_REMATCH[1]}" | sed 's/\\\(["\\$`]\)/\1/g'
    elif [[ ${1%%[[:space:]]#*} =~ $bare ]]; then
        printf %s "${BASH_REMATCH[1]}" | sed 's/[[:space:]]*$//; s/\\\(.\)/\1/g'
    else
        return 1
    fi
}

# Print `settings` as systemd reads them.
print_settings() {
    local name
    for name in "${!settings[@]}"; do
        printf '%s="%s"\n' "$name" "$(printf %s "${settings[$name]}" | sed 's/["\\$`]/\\&/g')"
    done | LC_ALL=C sort
}

new_secret() {
    od -An -N24 -tx1 /dev/urandom | tr -d ' \n'
}
