#!/usr/bin/env bash
# Makes the data, installs the peers apart from tieout, runs every tool, and prints the ratios. See --help.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
"$root/scripts/setup.sh" dev
exec "$root/.venv/bin/python" "$root/scripts/benchmarks/main.py" "$@"
