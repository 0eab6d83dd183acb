# shellcheck shell=bash
# What every suite shares. Source it first: it turns on strict mode and owns the EXIT trap.
#
#   ROOT, INTEROP              the repository, and this folder
#   WORK                       a scratch folder, removed on exit; its *.log files are shown on failure
#   INTEROP_CACHE              where software is installed (default: target/interop)
#   TRUNKLINE, FIXTURE, MOCK   the binaries (default: the debug builds)
set -euo pipefail

INTEROP=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
ROOT=$(dirname "$(dirname "$INTEROP")")
TARGET=${CARGO_TARGET_DIR:-$ROOT/target}
export INTEROP_CACHE=${INTEROP_CACHE:-$TARGET/interop}
export TRUNKLINE=${TRUNKLINE:-$TARGET/debug/trunkline}
export FIXTURE=${FIXTURE:-$TARGET/debug/examples/fixture}
export MOCK=${MOCK:-$TARGET/debug/examples/mock}
WORK=$(mktemp -d)
STARTED=()

die() {
    echo "error: $*" >&2
    exit 1
}

# need PROGRAM REMEDY
need() {
    command -v "$1" >/dev/null || die "$1 is not on PATH: $2"
}

## Installing. Each function installs once and is then instant.

# cached KEY COMMAND...: sets INSTALLED to a folder for KEY, filled once by `COMMAND... FOLDER`.
cached() {
    local key=$1 lock
    shift
    mkdir -p "$INTEROP_CACHE"
    INSTALLED=$INTEROP_CACHE/$1-$(sha256sum <<<"$key" | cut -c1-12)
    exec {lock}>"$INSTALLED.lock"
    flock "$lock"
    if [[ ! -e $INSTALLED/.complete ]]; then
        rm -rf "$INSTALLED"
        "$@" "$INSTALLED" >&2
        touch "$INSTALLED/.complete"
    fi
    exec {lock}>&-
}

# use_conda NAME=VERSION...: puts conda-forge's programs on PATH.
use_conda() {
    cached "$*" install_conda "$@"
    PATH=$INSTALLED/bin:$PATH
}

install_conda() {
    need micromamba "the suites install pinned programs with it; see https://mamba.readthedocs.io"
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "${*: -1}" "${@:1:$#-1}"
}

# use_apt PACKAGE...: installs the Debian packages that are missing.
use_apt() {
    [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$@" 2>&1 | sort -u) == installed ]] && return
    need apt-get "install $* with your package manager"
    ((EUID == 0)) || die "missing packages: run 'sudo apt-get install $*'"
    apt-get update -qq >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -yqq -o DPkg::Lock::Timeout=300 --no-install-recommends "$@" >&2
}

# use_node: puts Node 22 on PATH. It runs .ts files as they are.
use_node() {
    use_conda nodejs=22.22.3
}

# use_npm FOLDER: installs FOLDER/package-lock.json as FOLDER/node_modules, with its programs on PATH.
use_npm() {
    use_node
    cached "$(cat "$1/package-lock.json")" install_npm "$1"
    ln -sfn "$INSTALLED/node_modules" "$1/node_modules"
    PATH=$INSTALLED/node_modules/.bin:$PATH
}

install_npm() {
    mkdir "$2"
    cp "$1"/package{,-lock}.json "$2"
    npm ci --prefix "$2" --ignore-scripts --no-audit --no-fund --loglevel error
}

# use_pip REQUIREMENTS: puts a virtual environment on PATH, and sets PYTHON to its interpreter.
use_pip() {
    use_conda uv=0.12.21
    cached "$(cat "$1")" install_pip "$1"
    PYTHON=$INSTALLED/bin/python
    PATH=$INSTALLED/bin:$PATH
}

install_pip() {
    need python3 "install Python 3.11 or later"
    uv venv --quiet --python "$(command -v python3)" "$2"
    uv pip install --quiet --python "$2" --requirements "$1"
}

## Linting, by the configuration in this folder.

# lint_python FILE...: ruff, and mypy against the packages of the last use_pip.
lint_python() (
    local packages=${PYTHON:-$(command -v python3)}
    use_pip "$INTEROP/requirements.txt"
    ruff check --quiet --no-cache "$@"
    ruff format --quiet --no-cache --diff "$@"
    mypy --strict --no-error-summary --python-executable "$packages" --cache-dir "$INTEROP_CACHE/mypy" "$@"
)

# lint_typescript FOLDER: eslint, and tsc by FOLDER/tsconfig.json, which extends ../tsconfig.json.
lint_typescript() (
    use_npm "$INTEROP"
    cd "$1"
    eslint --max-warnings 0 .
    tsc --project .
)

## Processes. Whatever `start` started is ended on exit.

# start NAME COMMAND...: runs it in the background with its output in $WORK/NAME.log, and sets PID.
start() {
    local log=$WORK/$1.log
    shift
    : >"$log"
    "$@" >>"$log" 2>&1 &
    PID=$!
    STARTED+=("$PID")
}

# stop PID [SIGNAL]: ends a started process and waits for it; after 30 s it is killed.
stop() {
    local index
    kill "-${2:-TERM}" "$1" 2>/dev/null || true
    timeout 30 tail --pid "$1" --sleep-interval 0.05 --follow /dev/null || kill -KILL "$1" || true
    wait "$1" 2>/dev/null || true
    for index in "${!STARTED[@]}"; do
        [[ ${STARTED[index]} != "$1" ]] || unset 'STARTED[index]'
    done
}

# wait_until WHAT COMMAND...: retries COMMAND for up to two minutes.
wait_until() {
    local what=$1 deadline=$((SECONDS + 120))
    shift
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || die "timed out waiting for $what"
        sleep 0.1
    done
}

# announced NAME LABEL: prints what follows "LABEL: " in the log of the last process started.
announced() {
    wait_until "$1 to print '$2'" printed_or_ended "$@"
    grep -m1 -oP "$2: +\K\S+" "$WORK/$1.log" || die "$1 ended before it printed '$2'"
}

printed_or_ended() {
    grep -q "$2: " "$WORK/$1.log" || ! kill -0 "$PID"
}

# free_port: prints a loopback port that was free just now. Prefer port 0 where a program takes it.
free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# start_gateway NAME CONFIG [ARGUMENT...]: serves CONFIG and waits for /readyz. Sets PID, and
# GATEWAY_URL (without /mcp) and ADMIN_URL. The ports are free ones, unless LISTEN gives an address.
start_gateway() {
    start "$1" "$TRUNKLINE" serve --config "$2" --listen "${LISTEN:-127.0.0.1:0}" --admin 127.0.0.1:0 "${@:3}"
    GATEWAY_URL=$(announced "$1" "MCP endpoint")
    GATEWAY_URL=${GATEWAY_URL%/mcp}
    ADMIN_URL=$(announced "$1" Admin)
    wait_until "$1 to be ready" curl --fail --silent --noproxy '*' --max-time 5 "$ADMIN_URL/readyz"
}

# start_fixture NAME [ARGUMENT...]: serves tests/fixture over HTTP. Sets PID and FIXTURE_URL (with /mcp).
start_fixture() {
    start "$1" "$FIXTURE" --listen 127.0.0.1:0 "${@:2}"
    FIXTURE_URL=$(announced "$1" "MCP endpoint")
    export FIXTURE_URL
}

finish() {
    local status=$? index
    if ((status != 0)); then
        find "$WORK" -maxdepth 1 -name '*.log' -size +0 -exec tail --verbose --lines 40 {} + >&2
    fi
    # Last first, so that a gateway outlives its clients and its servers outlive it.
    for index in $(printf '%s\n' "${!STARTED[@]}" | tac); do
        stop "${STARTED[index]}"
    done
    rm -rf "$WORK"
}
trap finish EXIT
trap 'exit 130' INT
trap 'exit 143' TERM
