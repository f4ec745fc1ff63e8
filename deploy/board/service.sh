# shellcheck shell=bash disable=SC2034,SC2154 # It shares variables with the scripts that source it.
# Runs programs with the service's settings, for install-board.sh and the `speechqueue` command.

readonly service_user=speechqueue
readonly settings_file=/etc/speechqueue.env
readonly cache=/var/cache/speechqueue
readonly state=/var/lib/speechqueue

# exec_as_service PROGRAM...: become the program, with the service's user, environment and cache.
exec_as_service() {
    local name
    for name in $(compgen -e); do
        [[ $name =~ ^(PATH|TERM|LANG)$ ]] || export -n "${name?}"
    done
    export HOME=$state XDG_CACHE_HOME=$cache
    cd /
    exec_with_settings setpriv --reuid $service_user --regid $service_user --init-groups "$@"
}

# exec_as_user USER PROGRAM...: become the program, with that user's files and cache. It also gets
# the service's groups, which open the NPU and a single board's database.
exec_as_user() {
    local user=$1 groups
    shift
    groups=$({ id -G "$user" && id -G $service_user; } | paste -sd ' ' | tr ' ' ,)
    HOME=$(getent passwd "$user" | cut -d: -f6)
    export HOME USER=$user LOGNAME=$user
    # The service could not replace what another user put in its cache.
    unset 'settings[SPEECHQUEUE_CACHE_DIR]' 'settings[XDG_CACHE_HOME]' 'settings[HF_HOME]'
    exec_with_settings setpriv --reuid "$user" --regid "$(id -g "$user")" --groups "$groups" "$@"
}

exec_with_settings() {
    local name
    for name in "${!settings[@]}"; do
        export "$name=${settings[$name]}"
    done
    exec "$@"
}
