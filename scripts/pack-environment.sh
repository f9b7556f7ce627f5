#!/usr/bin/env bash
# Builds what a cluster with no internet needs: environment.tar.gz, jars/ and reconcile.py.
# The environment has its own Python, from conda-forge, so the nodes need none. It holds native code: build it on Linux,
# with the nodes' kind of processor and a C library no newer than theirs.
# PYTHON chooses the version of Python, and the jars suit the Spark that spark-submit.sh would use.
# It has every extra, unless EXTRAS names some. DRIVERS names further packages, for `type: sql`.
# Usage: [PYTHON=python3.11] [EXTRAS=snowflake,mysql] [DRIVERS=oracledb] scripts/pack-environment.sh FOLDER [CONTROL]
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
out=${1:?give the folder to build into}
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python=$("$root/scripts/find-python.sh")
read -ra drivers <<<"${DRIVERS:-}"
pip=(--quiet --disable-pip-version-check --constraint "$root/constraints.txt")

"$python" -m venv "$scratch/tools"
"$scratch/tools/bin/pip" install "${pip[@]}" py-rattler filelock
environment=$(PYTHONPATH=$root/lib "$scratch/tools/bin/python" -B - "$scratch" <<'PYTHON'
import os, pathlib, sys
from tieout.runtime.programs import installed
print(installed("python", "{}.{}".format(*sys.version_info), pathlib.Path(sys.argv[1])), flush=True)
os._exit(0)  # the installer's threads can crash an interpreter that shuts down just after them
PYTHON
)
"$scratch/tools/bin/pip" --python "$environment/bin/python" install "${pip[@]}" --no-compile --ignore-installed \
  --no-warn-script-location --root-user-action ignore "$root[${EXTRAS:-all}]" "${drivers[@]}"
mkdir -p "$out"
command -v spark-submit >/dev/null || PATH=$PATH:$(echo "$root"/.venv/lib/python*/site-packages/pyspark/bin)
"$environment/bin/python" -B -m tieout jars "$@" --out "$out/jars"
# Each node unpacks it for each job, so what no job uses stays out.
(cd "$environment" && rm -rf conda-meta include share lib/{terminfo,tcl*,tk*,itcl*,tdbc*,thread*} &&
  cd lib/python3.*[0-9][0-9] && rm -rf idlelib lib2to3 tkinter turtledemo ensurepip site-packages/pyarrow/{include,src,tests})
tar -C "$environment" -cf - . | gzip -1 >"$out/environment.tar.gz"
cp "$root/jobs/reconcile.py" "$out/"
