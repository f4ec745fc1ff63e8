#!/bin/bash
# Take a Rockchip board from a fresh vendor image to a running service. See docs/board.md.
#
# All that can be built and checked beside a running service comes first. Only then is the service
# stopped and its files replaced, and they are put back if it does not start again.
set -euo pipefail
umask 022
here=$(dirname "$(realpath "$0")")
# shellcheck source=deploy/settings.sh
source "$here/settings.sh"
# shellcheck source=deploy/board/service.sh
source "$here/board/service.sh"

readonly prefix=/opt/speechqueue
readonly python=/usr/bin/python3
readonly unit=speechqueue-worker.service
readonly units=/etc/systemd/system
readonly backups=/var/backups/speechqueue
readonly database=$state/speechqueue.db
readonly runtime=/usr/lib/librknnrt.so
readonly runtime_version=2.3.2
readonly runtime_url=https://github.com/airockchip/rknn-toolkit2/raw/v$runtime_version/rknpu2/runtime/Linux/librknn_api/aarch64/librknnrt.so
readonly runtime_sha256=d31fc19c85b85f6091b2bd0f6af9d962d5264a4e410bfb536402ec92bac738e8

mode='' secrets_file='' runtime_file='' board_name=''
replaced=()
recovery=: # What to do if the script ends now.

usage() {
    cat <<END
Usage: sudo $0 [OPTIONS]

Install speechqueue as a service on this board. Another run upgrades it, and keeps its settings.

  --fleet         Work for a head (the first run's default). Asks for the URLs that it lacks.
  --single        Keep the queue on this board, and serve the monitor and the API on port 8000.
  --secrets FILE  Take SPEECHQUEUE_DATABASE_URL, SPEECHQUEUE_BROKER_URL and any other settings
                  from this file of NAME=VALUE lines.
  --name NAME     The worker's name (default: the host's).
  --runtime FILE  Rockchip's librknnrt.so $runtime_version, in place of a download.
END
}

main() {
    parse_options "$@"
    check_host
    exec 9>/run/speechqueue-install.lock
    flock --nonblock 9 || die "another install is running"
    work=$(mktemp -d /var/tmp/speechqueue-install.XXXXXX)
    trap finish EXIT

    choose_settings
    install_packages
    fetch_runtime
    build_release
    add_user
    step "Checking the settings"
    (exec_as_service "$release/bin/python" -) <"$here/board/check_settings.py" ||
        die "these settings do not work, so the service was left as it was"

    systemctl is-active --quiet $unit && was_active=true || was_active=false
    systemctl is-enabled --quiet $unit 2>/dev/null && was_enabled=true || was_enabled=false
    recovery=roll_back
    stop_service
    replace_files
    adopt_cache

    # With the service stopped, doctor has the NPU and the memory to itself.
    step "Running doctor"
    recovery=start_service
    (exec_as_service "$release/bin/speechqueue" doctor) && healthy=true || healthy=false

    recovery=roll_back
    start_service
    watch_service
    recovery=:
    remove_old_releases
    report
}

step() {
    echo "==> $*"
}

finish() {
    set +e
    $recovery
    rm -rf "$work"
}

parse_options() {
    while (($#)); do
        [[ ! $1 =~ ^--(secrets|name|runtime)$ || ${2:-} ]] || die "$1 needs a value"
        case $1 in
        --fleet | --single)
            [[ -z $mode || $mode == "${1#--}" ]] || die "choose one of --fleet and --single"
            mode=${1#--}
            ;;
        --secrets) secrets_file=$2 && shift ;;
        --name) board_name=$2 && shift ;;
        --runtime) runtime_file=$2 && shift ;;
        -h | --help) usage && exit ;;
        *) usage >&2 && exit 2 ;; # It is not repeated, in case it is a URL with a password.
        esac
        shift
    done
    [[ $secrets_file != *://* ]] || die "--secrets takes a file that holds the URLs"
    [[ -z $board_name || $board_name =~ ^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$ ]] ||
        die "--name takes up to 63 letters, digits, dots, dashes and underscores"
}

# The host

check_host() {
    local architecture
    [[ $(id -u) == 0 ]] || die "run this as root, with sudo"
    if ! command -v apt-get >/dev/null || ! command -v systemctl >/dev/null; then
        die "this image lacks apt or systemd: flash Debian 12 or Ubuntu 24.04"
    fi
    architecture=$(dpkg --print-architecture)
    [[ $architecture == arm64 ]] ||
        die "this system is $architecture, and Rockchip's runtime needs a board with an arm64 image"
    npu_device=$(find_npu_device) ||
        die "the kernel has no rknpu driver: flash an image with Rockchip's vendor kernel," \
            "5.10 or 6.1. The mainline kernel's \`rocket\` driver cannot run RKNN engines."
    [[ ! -x $python ]] || check_python
}

find_npu_device() {
    local node
    for node in /sys/class/drm/renderD*; do
        if [[ $(readlink "$node/device/driver") == */RKNPU ]]; then
            echo "/dev/dri/${node##*/}"
            return
        fi
    done
    [[ -e /dev/rknpu ]] && echo /dev/rknpu
}

check_python() {
    local version
    version=$($python --version)
    [[ $version == "Python 3.1"[12].* ]] ||
        die "this image has $version, but speechqueue needs 3.11 and Rockchip's wheels stop" \
            "at 3.12: flash Debian 12 or Ubuntu 24.04"
}

install_packages() {
    local package missing=()
    for package in ca-certificates curl python3-venv sudo; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' $package 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    step "Installing ${missing[*]}"
    # Vendor images often list a dead repository, which need not be the one that has these.
    apt-get update -qq || echo "warning: apt could not update every list" >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=600 "${missing[@]}" || die "apt could not install ${missing[*]}"
    check_python
}

add_user() {
    groupadd --force --system render
    id $service_user &>/dev/null ||
        useradd --system --user-group --home-dir $state --shell /usr/sbin/nologin $service_user
    usermod --append --groups video,render $service_user
    open_npu_device
    # The group is how the owner's commands share the database. SQLite's logs take its mode.
    install -d -o $service_user -g $service_user -m 2770 $state
    [[ $mode != single || -e $database ]] ||
        install -o $service_user -g $service_user -m 660 /dev/null $database
}

open_npu_device() {
    local group permissions
    read -r group permissions < <(stat -c '%G %a' "$npu_device")
    if [[ $permissions == *[67] ]]; then
        return
    elif [[ $group != root && $permissions == *[67]? ]]; then
        usermod --append --groups "$group" $service_user
    else
        mkdir -p /etc/udev/rules.d
        echo "KERNEL==\"${npu_device##*/}\", GROUP=\"render\", MODE=\"0660\"" \
            >/etc/udev/rules.d/99-speechqueue.rules
        chgrp render "$npu_device"
        chmod 660 "$npu_device"
    fi
}

# The settings

choose_settings() {
    local own_url=sqlite:///$database
    [[ ! -e $settings_file ]] || read_settings $settings_file

    # A change of mode forgets the other mode's queue.
    case $mode:${settings[SPEECHQUEUE_DATABASE_URL]:-} in
    single:* | "fleet:$own_url")
        unset 'settings[SPEECHQUEUE_DATABASE_URL]' 'settings[SPEECHQUEUE_BROKER_URL]'
        ;;
    esac
    [[ -z $secrets_file ]] || read_settings "$secrets_file"
    [[ -z $board_name ]] || settings[BOARD_NAME]=$board_name
    [[ $mode || ${settings[SPEECHQUEUE_DATABASE_URL]:-} != "$own_url" ]] || mode=single

    if [[ ${mode:=fleet} == single ]]; then
        [[ ${settings[SPEECHQUEUE_DATABASE_URL]:=$own_url} == "$own_url" ]] ||
            die "a single board keeps its own queue, but $secrets_file names another"
        : "${settings[SPEECHQUEUE_TOKEN]:=$(new_secret)}"
    else
        require_url SPEECHQUEUE_DATABASE_URL postgresql://speechqueue:PASSWORD@HOST/speechqueue
        require_url SPEECHQUEUE_BROKER_URL redis://:PASSWORD@HOST:6379/0
    fi
}

# require_url NAME EXAMPLE
require_url() {
    local url=${settings[$1]:-}
    if [[ -z $url && -t 0 ]]; then
        read -rsp "$1, as in $2 (hidden): " url || true
        echo >&2
    fi
    [[ $url ]] || die "$1 is missing: give --secrets FILE, answer in a terminal, or use --single"
    [[ $url =~ ^(postgres|redis)[a-z+]*:// ]] || die "$1 must be like $2"
    settings[$1]=$url
}

# Rockchip's runtime

# Leave the library to install in $work/runtime, unless the right one is there already.
fetch_runtime() {
    local fault
    if [[ $runtime_file ]]; then
        fault=$(runtime_fault "$runtime_file")
        [[ -z $fault ]] || die "$runtime_file $fault"
        cp -- "$runtime_file" "$work/runtime"
    elif [[ $(runtime_fault $runtime) ]]; then
        step "Downloading Rockchip's runtime $runtime_version"
        local advice="copy it to this board, and name it with --runtime"
        curl -fsSL --retry 2 --connect-timeout 20 --speed-time 60 -o "$work/runtime" $runtime_url ||
            die "cannot download $runtime_url: $advice"
        [[ $(sha256sum <"$work/runtime") == "$runtime_sha256 "* ]] ||
            die "what came from $runtime_url has the wrong checksum: $advice"
    fi
}

# Print what is wrong with a library, if anything is.
runtime_fault() {
    local header banner
    [[ -f $1 ]] || { echo "is not a file" && return; }
    header=$(od -An -v -N20 -tx1 <"$1" | tr -d ' \n')
    banner=$(LC_ALL=C grep -aoE 'librknnrt version: [0-9]+(\.[0-9]+)+' <"$1" | sed -n 1p) || true
    if [[ $header != 7f454c46*0300b700 ]]; then # ELF's magic, a shared object, and aarch64.
        echo "is not a library for aarch64"
    elif [[ -z $banner ]]; then
        echo "is not Rockchip's runtime"
    elif [[ ${banner##* } != "$runtime_version" ]]; then
        echo "is version ${banner##* }, not $runtime_version"
    fi
}

# The code

# Give this source an environment of its own, unless an earlier run did, and name it `release`.
build_release() {
    local source=$here/source.tar # start-head.sh packs it for boards.
    if [[ ! -e $source ]]; then
        source=$work/source.tar
        "$here/pack-source.sh" >"$source" || die "run this from a whole checkout"
    fi
    release=$prefix/releases/$({ $python --version && cat "$source"; } | sha256sum | head -c 12)
    [[ ! -e $release/installed ]] || return 0

    step "Installing speechqueue in $release"
    mkdir "$work/source"
    tar --extract --touch --file "$source" --directory "$work/source"
    # /tmp is a small share of memory on many images.
    if ! { $python -m venv --clear "$release" &&
        TMPDIR=$work "$release/bin/pip" install --quiet --no-cache-dir "$work/source[rknn]"; }; then
        rm -rf "$release"
        die "could not install speechqueue, so the service was left as it was"
    fi
    sync --file-system "$release"
    touch "$release/installed"
}

remove_old_releases() {
    local name
    sync --file-system $prefix
    find $prefix/releases -mindepth 1 -maxdepth 1 ! -path "$release" -exec rm -rf {} +
    # These make the prefix itself an environment, in place of any that was made there by hand.
    for name in bin lib pyvenv.cfg; do
        rm -rf "${prefix:?}/$name"
        ln -s current/$name $prefix/$name
    done
}

# The service

stop_service() {
    [[ -e $units/$unit ]] || return 0
    step "Stopping the service, which first finishes its segments"
    systemctl stop $unit
}

replace_files() {
    local command=worker
    [[ $mode == fleet ]] || command='serve --worker --host 0.0.0.0'
    [[ -z ${settings[BOARD_NAME]:-} ]] || command+=" --name \${BOARD_NAME}"
    sed "s/@COMMAND@/$command/" "$here/board/service.conf" >"$work/service.conf"
    print_settings >"$work/settings"

    [[ ! -e $work/runtime ]] || replace_and_keep $runtime 644 "$work/runtime"
    replace_and_keep $settings_file 600 "$work/settings"
    replace_and_keep $units/$unit 644 "$here/$unit"
    replace $units/$unit.d/install-board.conf 644 "$work/service.conf"
    replace $prefix/settings.sh 644 "$here/settings.sh"
    replace $prefix/service.sh 644 "$here/board/service.sh"
    replace /usr/local/bin/speechqueue 755 "$here/board/speechqueue"
    remember $prefix/current
    ln -sfn "$release" $prefix/current
}

# The copy goes where neither ldconfig nor systemd would find it.
replace_and_keep() {
    if [[ -e $1 ]] && ! cmp -s "$1" "$3"; then
        install -d -m 700 $backups
        install -m "$2" --backup=numbered "$1" $backups/
        echo "The old $1 is kept in $backups."
    fi
    replace "$@"
}

# replace FILE MODE SOURCE, so that even a power cut leaves the old file or the new.
replace() {
    remember "$1"
    install -D -m "$2" "$3" "$1.new"
    sync "$1.new"
    mv -T "$1.new" "$1"
}

# Note a file as it is now, or that it is absent, for `roll_back`.
remember() {
    [[ ! -e $1 && ! -L $1 ]] || cp --archive "$1" "$work/before-${#replaced[@]}"
    replaced+=("$1")
}

roll_back() {
    local index
    systemctl stop $unit
    $was_enabled || systemctl disable --quiet $unit
    for index in "${!replaced[@]}"; do
        rm -f "${replaced[index]}" "${replaced[index]}.new"
        [[ ! -e $work/before-$index ]] || mv "$work/before-$index" "${replaced[index]}"
    done
    systemctl daemon-reload
    ! $was_active || systemctl start $unit
    echo "The service's files are back as they were." >&2
}

# Under DynamicUser, the cache is a link into a folder that only root can enter.
adopt_cache() {
    local private=/var/cache/private/speechqueue
    if [[ -L $cache && $cache -ef $private ]]; then
        rm $cache
        mv -T $private $cache
    fi
    mkdir -p $cache
    chown -R $service_user: $cache/
}

start_service() {
    systemctl daemon-reload
    systemctl enable --quiet $unit
    systemctl start $unit
}

# A service that exits waits 5 s to be restarted, so a look each second cannot miss that.
watch_service() {
    step "Starting the service"
    for _ in {1..15}; do
        sleep 1
        systemctl is-active --quiet $unit || die "the service stopped: see \`journalctl -u $unit\`"
    done
}

report() {
    if [[ $mode == single ]]; then
        echo "The monitor is on port 8000. For its token, run: sudo grep TOKEN $settings_file"
    fi
    $healthy || die "the service is running, but doctor found the faults above"
    echo "The service is running. Try: speechqueue status"
}

main "$@"
