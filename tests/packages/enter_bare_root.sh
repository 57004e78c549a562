#!/usr/bin/env bash
# Gives a bare root the working tree, dist/ and this machine's network, and installs tanglewood there.
# Run it in a mount namespace of its own: unshare --mount enter_bare_root.sh ROOT
set -euo pipefail
root=$1

# pip would keep the wheel that it last built from an sdist of the same name.
rm -rf "$root/test" "$root/root/.cache/pip/wheels"
mkdir -p "$root/test/checkout" "$root/root/.cache/ccache"
git ls-files -z --cached --others --exclude-standard |
  tar -c --null --files-from=- --ignore-failed-read | tar -x -C "$root/test/checkout"
cp -r dist "$root/test"
cp /etc/hosts /etc/resolv.conf "$root/etc"
cp /etc/ssl/certs/ca-certificates.crt "$root/test"

mount -t proc proc "$root/proc"
if [[ ${CMAKE_CXX_COMPILER_LAUNCHER:-} == *ccache ]]; then
  mount --bind "$(ccache --get-config cache_dir)" "$root/root/.cache/ccache"
fi

# The locale is a part of ccache's key.
env -i HOME=/root PATH=/usr/sbin:/usr/bin LANG="${LANG:-C.UTF-8}" PIP_CERT=/test/ca-certificates.crt \
  ${PIP_INDEX_URL:+"PIP_INDEX_URL=$PIP_INDEX_URL"} \
  CMAKE_BUILD_PARALLEL_LEVEL="$CMAKE_BUILD_PARALLEL_LEVEL" \
  CCACHE_MAXSIZE="${CCACHE_MAXSIZE:-5G}" \
  chroot "$root" /test/checkout/tests/packages/install_in_bare_root.sh
