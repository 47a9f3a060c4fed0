#!/bin/sh
# Installs what building and running Skillkeep needs, if it is missing.
set -eu

has() { command -v "$1" >/dev/null; }
fail() { echo "$1" >&2; exit 1; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

[ "$(uname)" = Linux ] || fail "The gateway needs Linux. See \"Mac and Windows\" in the README."

# Sandboxes run the system's Python, not the first one on the PATH.
if ! { has bwrap && has cc && has curl && /usr/bin/python3 -c 'import ensurepip, pip' 2>/dev/null; }; then
    echo "Installing bubblewrap, Python and a C compiler."
    if has apt-get; then
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
            bubblewrap build-essential ca-certificates curl python3 python3-pip python3-venv
    elif has dnf; then
        as_root dnf install -y bubblewrap gcc python3 python3-pip
    else
        fail "Install bubblewrap, a C compiler, curl, and Python 3 with pip. Then run this again."
    fi
fi

if ! has cargo; then
    echo "Installing Rust."
    curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path
fi

# For the console's tests. Ubuntu has Chromium only as a snap, so there Playwright brings its own.
if [ "${1:-}" = browser ] && ! has chromium && ! has google-chrome; then
    if grep -qx ID=debian /etc/os-release; then
        echo "Installing Chromium."
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium
    else
        target/clients/bin/playwright install --with-deps --only-shell chromium
    fi
fi

if [ "${1:-}" = load ] && ! { has wrk && [ -x /usr/sbin/nginx ]; }; then
    has apt-get || fail "Install wrk and nginx. Then run this again."
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends nginx-light wrk
fi
