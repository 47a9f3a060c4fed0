#!/usr/bin/env bash
# Checks each dependency's licence and source against deny.toml.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/tools.sh

command -v cargo-deny >/dev/null || install_conda cargo-deny
PATH=$PATH:target/tools/cargo-deny/bin cargo-deny --locked check licenses sources
