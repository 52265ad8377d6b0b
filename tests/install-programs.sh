#!/bin/sh
# Installs Debian's redis-server and chromium where they are missing and can be installed.
# Without them their tests skip, except in CI, where they fail.
missing=""
for program in redis-server chromium; do
    command -v "$program" >/dev/null || missing="$missing $program"
done
[ -n "$missing" ] || exit 0

as_root="sudo -n"
[ "$(id -u)" != 0 ] || as_root=""
echo "Installing$missing"
if ! { command -v apt-get && $as_root apt-get update -qq &&
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing; } >/dev/null
then
    echo "Could not install$missing. The tests that need them cannot run." >&2
fi
