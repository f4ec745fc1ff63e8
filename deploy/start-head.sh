#!/bin/bash
# Start a fleet's head with Docker Compose, and pack what its boards need. See docs/board.md.
set -euo pipefail
cd "$(dirname "$0")/.."
source deploy/settings.sh

readonly kit=speechqueue-board
readonly secrets=(POSTGRES_PASSWORD REDIS_PASSWORD SPEECHQUEUE_TOKEN)

usage() {
    cat <<END
Usage: deploy/start-head.sh [ADDRESS]

Write .env, start the head, and pack the folder $kit for the boards to copy.
ADDRESS is this machine's IPv4 address on their network, which only the first run needs.
Another run upgrades the head and the folder, and keeps the passwords.
END
}

check_address() {
    local byte='(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])'
    [[ $1 =~ ^($byte\.){3}$byte$ && $1 != 127.* && $1 != 0.0.0.0 ]] ||
        die "give this machine's IPv4 address on the boards' network, which \`hostname -I\` lists"
}

# set_variable NAME VALUE: change one line of .env, and leave the others as their owner wrote them.
set_variable() {
    [[ ${settings[$1]:-} != "$2" ]] || return 0
    settings[$1]=$2
    touch .env
    {
        sed -E -e "/^\s*(export\s+)?$1\s*=/d" -e "\$a\\" .env
        echo "$1=$2"
    } >.env.new
    mv .env.new .env
}

write_env() {
    local name
    for name in "${secrets[@]}"; do
        set_variable "$name" "${settings[$name]:-$(new_secret)}"
    done
    [[ ${settings[QUEUE_ADDRESS]:-} == 0.0.0.0 ]] || set_variable QUEUE_ADDRESS "$address"
    chmod 600 .env
}

# The source is one file, so that copying the folder over an older one leaves no stale module.
pack_kit() {
    rm -rf $kit
    cp -R deploy $kit
    deploy/pack-source.sh >$kit/source.tar
    printf '%s\n' >$kit/board.env \
        "SPEECHQUEUE_DATABASE_URL=postgresql://speechqueue:${settings[POSTGRES_PASSWORD]}@$address:5432/speechqueue" \
        "SPEECHQUEUE_BROKER_URL=redis://:${settings[REDIS_PASSWORD]}@$address:6379/0"
    # Under sudo, the checkout's owner must still be able to copy the folder and to run Compose.
    [[ -z ${SUDO_USER:-} ]] || chown -R --reference=. $kit .env
}

case "$#:${1:-}" in
1:-h | 1:--help) usage && exit ;;
0: | 1:*) ;;
*) usage >&2 && exit 2 ;;
esac
[[ ! -e .env ]] || read_settings .env
address=${1:-${settings[QUEUE_ADDRESS]:-}}
check_address "$address"
docker compose version >/dev/null || die "install Docker with its Compose plugin"

umask 077
write_env
# Compose would prefer the shell's variables to .env, and the boards' passwords would not match.
unset "${secrets[@]}" QUEUE_ADDRESS QUEUE_HOST
docker compose up --detach --build --wait || die "the head did not start: see \`docker compose logs\`"
pack_kit

cat <<END

The head is running. On each board, with a name of its own, run:

    scp -r $(printf %q "${SUDO_USER:-$(id -un)}@$address:$PWD/$kit") .
    sudo $kit/install-board.sh --secrets $kit/board.env --name board1
END
