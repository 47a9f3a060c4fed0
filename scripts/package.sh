#!/usr/bin/env bash
# package.sh BINARY FOLDER: builds a .deb there.
set -euo pipefail
binary=$(realpath "$1")
out=$(realpath -m "$2")
cd "$(dirname "$0")/.."
umask 022

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
docs=$root/usr/share/doc/skillkeep
install -D "$binary" "$root/usr/bin/skillkeep"
install -D -m 644 deploy/skillkeep.service "$root/usr/lib/systemd/system/skillkeep.service"
install -D -m 644 deploy/apparmor/skillkeep "$root/usr/share/skillkeep/apparmor"
install -D -m 644 LICENSE "$docs/copyright"
install -D -t "$root/DEBIAN" deploy/debian/postinst deploy/debian/prerm
cp -r README.md SECURITY.md docs examples policies "$docs"
"$binary" completions bash | install -D -m 644 /dev/stdin "$root/usr/share/bash-completion/completions/skillkeep"

# The libraries that are linked in ask for their notices to go with them.
cargo metadata --locked --format-version 1 --filter-platform host-tuple | python3 -c 'import json, pathlib, sys
for crate in (it for it in json.load(sys.stdin)["packages"] if it["source"]):
    print("=====", crate["name"], crate["version"], crate["license"])
    for path in sorted(pathlib.Path(crate["manifest_path"]).parent.iterdir()):
        if path.is_file() and path.name.upper().startswith(("LICEN", "COPYING", "NOTICE")):
            print(path.read_text(errors="replace"))' | gzip -9n >"$docs/third-party-licences.gz"

cat >"$root/DEBIAN/control" <<END
Package: skillkeep
Version: $("$binary" --version | cut -d' ' -f2)
Architecture: $(dpkg --print-architecture)
Maintainer: The Skillkeep project
Section: net
Priority: optional
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: bubblewrap (>= 0.7), ca-certificates, libc6 (>= $(getconf GNU_LIBC_VERSION | cut -d' ' -f2)), libgcc-s1, passwd, python3 (>= 3.9)
Recommends: python3-pip
Description: gateway that hosts private Agent Skills
 Customers send tasks and get results, never the skill.
END
mkdir -p "$out"
dpkg-deb --root-owner-group -Zgzip --build "$root" "$out"
