# shellcheck shell=bash
# What the other scripts share. Source it from the repository's root.

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

install_debian() {
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# Into target/tools/NAME, from conda-forge.
install_conda() {
    [ ! -d "target/tools/$1/bin" ] || return 0
    local conda
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "This needs micromamba, mamba or conda, to install $1. Install one and run it again." >&2
        exit 1
    }
    "$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "$PWD/target/tools/$1" "$1"
}

free_ports() {
    python3 -c 'import socket, sys
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(int(sys.argv[1]))]
print(*(it.getsockname()[1] for it in sockets))' "$1"
}
