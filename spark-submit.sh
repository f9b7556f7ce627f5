#!/usr/bin/env bash
# Runs a tieout command through spark-submit, with the jars that suit the Spark it finds.
#
#   ./spark-submit.sh full control.yaml --quarter 2026Q3
#   ./spark-submit.sh --master yarn --deploy-mode cluster --num-executors 8 -- full control.yaml --quarter 2026Q3
#
# Whatever stands before `--` goes to spark-submit. The exit code and standard output are the job's, in any mode.
#
#   SPARK_HOME          the Spark to use; else spark-submit on PATH; else the one in tieout's environment
#   TIEOUT_PYTHON       a Python that has tieout; else .venv's; else python3
#   TIEOUT_ENVIRONMENT  an archive from scripts/pack-environment.sh, for nodes that lack tieout
#   TIEOUT_JARS         a folder from `tieout jars --out`, for a machine with no internet
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

divider=(--)
for argument in "$@"; do
  [[ $argument == -- ]] && divider=()
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python=${TIEOUT_PYTHON:-}
if [[ -z $python && -n ${TIEOUT_ENVIRONMENT:-} ]]; then
  if ! tar -xf "$TIEOUT_ENVIRONMENT" -C "$scratch"; then
    echo "error: TIEOUT_ENVIRONMENT is no archive from scripts/pack-environment.sh" >&2
    exit 2
  fi
  python=$scratch/bin/python
fi
[[ -z $python && -x $root/.venv/bin/python ]] && python=$root/.venv/bin/python
python=${python:-python3}
if ! "$python" -c 'import tieout.cli.launcher' 2>/dev/null; then
  echo "error: $python lacks this version of tieout: run scripts/setup.sh local, or set TIEOUT_PYTHON or TIEOUT_ENVIRONMENT" >&2
  exit 2
fi

# In the background, because a shell runs no trap while it waits for a command in the foreground.
"$python" -m tieout.cli.launcher "$root/jobs/reconcile.py" ${divider[@]+"${divider[@]}"} "$@" &
submit=$!
trap 'kill -TERM "$submit" 2>/dev/null || true' TERM INT
status=0
while kill -0 "$submit" 2>/dev/null; do wait "$submit" || true; done
wait "$submit" || status=$?
exit $((status > 3 ? 1 : status))
