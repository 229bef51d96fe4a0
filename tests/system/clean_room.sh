#!/usr/bin/env bash
# Proves, in trees that hold nothing but Debian's base, that a clone passes `./run demo`, and that the
# Dockerfile's second stage gives a package that trains and serves alone. Needs root and debootstrap.
# usage: tests/system/clean_room.sh bookworm|trixie NEW_FOLDER [MIRROR]
set -euo pipefail
release=$1
repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
mkdir "$2"
cd "$2"

# inside TREE [USER]: runs the script on standard input.
inside() {
  unshare --mount --pid --fork --mount-proc="$1/proc" chroot --userspec="${2:-0:0}" "$1" \
    env -i PATH=/usr/sbin:/usr/bin HOME=/root DEBIAN_FRONTEND=noninteractive bash -euc "$(cat)"
}

debootstrap --variant=minbase "$release" builder "${@:3}" >debootstrap.log
cp /etc/hosts builder/etc/
cp -a builder runner

git clone --quiet "file://$repository" builder/src
inside builder <<<'cd /src && ./run demo && ./run package'

mkdir runner/package
cp builder/src/build/package/*.deb runner/package/
sed -n '/^RUN --mount/,/[^\\]$/p' "$repository/deploy/Dockerfile" | tail -n +2 | inside runner >install.log
inside runner 65532:65532 <<'END'
cd /tmp
kgtrain fit /usr/share/doc/kgserve/examples/geography.tsv --out geography.kge
kgtrain index geography.kge
mkfifo ready
kgserve geography.kge --listen 127.0.0.1:0 --http 127.0.0.1:0 >ready &
read -r _ _ address <ready
kgctl predict Uruguay language '?' -k 1 --server "$address" | grep Spanish
kill $! && wait $!
END
echo "$release: passed"
