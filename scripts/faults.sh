#!/usr/bin/env bash
# The fault run. It needs root, to mount a small disk that only it can see, and then fills that.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ "${1:-}" != inside ]; then
    cargo bench --locked --workspace --bench load --no-run
    exec unshare --mount "$0" inside
fi
disk=$(mktemp -d)
mount -t tmpfs -o size=1g,mode=755 tmpfs "$disk"
trap 'umount --lazy "$disk" && rmdir "$disk"' EXIT
SERVICES_DIR=$disk scripts/with-services.sh cargo bench --locked --workspace --bench load -- faults "$disk"
