#!/usr/bin/env bash
# The README's two commands work in a minimal Debian 12 made by debootstrap. It needs root, and takes a cold build's
# time. The mirror and the proxy are apt's own, unless DEBIAN_MIRROR names another.
set -euo pipefail
# shellcheck source=tests/install/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

((EUID == 0)) || die "debootstrap needs root"
install_packages debootstrap git
# shellcheck disable=SC2016  # The dollars are apt's.
mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' |
  sed -n 1p)}
mirror=${mirror:-http://deb.debian.org/debian}
proxy=${http_proxy:-}
eval "$(apt-config shell proxy Acquire::http::Proxy)"
root=$work/root

say "Making a minimal Debian in $root"
http_proxy=$proxy debootstrap --variant=minbase bookworm "$root" "$mirror" >"$work/log" ||
  die "debootstrap failed: $(tail "$work/log")"
cp --dereference /etc/hosts /etc/resolv.conf "$root/etc/"
copy_source
mv "$work/source" "$root/systile"

# The mount belongs to a namespace that ends with the command.
in_root() {
  unshare --mount --fork --root "$root" --wd /systile --mount-proc \
    env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin "http_proxy=$proxy" "$@"
}
expect "Correct: 10 of 10" in_root scripts/quickstart.sh
say "scripts/quickstart.sh passed"
expect "100% tests passed" in_root scripts/test.sh
say "scripts/test.sh passed"
