#!/usr/bin/env bash
# Checks the deployment files with their own tools, and tries as much of them as needs no container engine.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/tools.sh

packages=(apparmor nginx-light python3-seccomp systemd)
dpkg -s "${packages[@]}" >/dev/null 2>&1 || install_debian "${packages[@]}"
install_conda docker-compose
install_conda kubernetes-helm
PATH=$PATH:$PWD/target/tools/docker-compose/bin:$PWD/target/tools/kubernetes-helm/bin
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
chmod 755 "$folder"

POSTGRES_PASSWORD=a SKILLKEEP_MASTER_KEY=b SKILLKEEP_OPERATOR_KEY=c docker-compose config --quiet
for workers in 0 2; do
    helm lint --quiet --strict --kube-version 1.33.0 deploy/helm/skillkeep --set "image=a,secret=b,workerReplicas=$workers"
done
/usr/sbin/apparmor_parser --quiet --skip-kernel-load --skip-cache deploy/apparmor/skillkeep-container
if [ -e /etc/apparmor.d/abi/4.0 ]; then
    /usr/sbin/apparmor_parser --quiet --skip-kernel-load --skip-cache deploy/apparmor/skillkeep
fi

cargo build --locked --workspace
scripts/package.sh target/debug/skillkeep "$folder"
dpkg-deb --extract "$folder"/*.deb "$folder/root"
skillkeep=$folder/root/usr/bin/skillkeep
sed "s#/usr/bin/skillkeep#$skillkeep#" deploy/skillkeep.service >"$folder/skillkeep.service"
complaints=$(systemd-analyze verify "$folder/skillkeep.service" 2>&1 | grep skillkeep || true)
[ -z "$complaints" ] || { echo "$complaints" >&2; exit 1; }

confined() { env -i -C "$folder" PATH=/usr/bin:/bin /usr/bin/python3 "$PWD/tests/deploy/confined.py" "$PWD/deploy/seccomp.json" "$1" "$skillkeep" demo; }
confined "" >/dev/null
for call in mount pivot_root sethostname umount2 unshare; do
    ! confined "$call" >/dev/null 2>&1 || { echo "The seccomp profile need not allow $call." >&2; exit 1; }
done
echo "The packaged demo ran unprivileged under the seccomp profile, and needed each call that it adds."

scripts/with-services.sh tests/deploy/topology.sh "$skillkeep"
