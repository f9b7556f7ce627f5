#!/usr/bin/env bash
# Makes the virtual environment FOLDER with this checkout's EXTRA, unless it is there and current.
# Java, the jars, PostgreSQL and SeaweedFS are fetched by whatever first needs them.
# Usage: scripts/setup.sh EXTRA [FOLDER]
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
extra=$1
venv=${2:-$root/.venv}

wanted=$({ echo "$root"; cat "$root/pyproject.toml" "$root/constraints.txt"; } | cksum)
[[ $(cat "$venv/.has-$extra" 2>/dev/null) == "$wanted" ]] && exit 0

if [[ ! -x $venv/bin/pip ]]; then
  python=$("$root/scripts/find-python.sh")
  "$python" -m venv "$venv"
fi
echo "installing tieout[$extra] into $venv" >&2
"$venv/bin/pip" install --quiet --no-compile --constraint "$root/constraints.txt" --editable "$root[$extra]" >&2
echo "$wanted" >"$venv/.has-$extra"
