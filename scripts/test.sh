#!/usr/bin/env bash
# Sets up what is missing, then runs the linters and the tests. See docs/development/testing.md.
#   --quick     only the tests that need no server and no JVM
#   --all       the sweeps too
#   ARGUMENT…   only pytest, with those arguments
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# A system's own Python is built with optimisations, and so is faster than pyenv's.
PYTHON=${PYTHON:-/usr/bin/python3} scripts/setup.sh dev
export PATH=$PWD/.venv/bin:$PATH
unset PYTHONDONTWRITEBYTECODE # or each process that a test starts would compile its libraries again
export GLIBC_TUNABLES=glibc.malloc.hugetlb=1 # fewer page faults, which are dear on a virtual machine
case "$*" in
  --quick) chosen=(-m "not slow and not sweep") ;;
  "") chosen=(-m "not sweep" --durations 10) ;;
  --all) chosen=(--durations 10) ;;
  *) exec pytest "$@" ;;
esac
if [[ $* != --quick ]]; then
  PYTHONPATH=tests python -m support.downloads &
  trap wait EXIT
fi
ruff check .
ruff format --check .
(mypy && lint-imports) & # on the core that is idle until the tests have begun
checking=$!
# One more process than cores, since some tests mostly wait.
pytest --numprocesses 3 --dist worksteal --quiet "${chosen[@]}"
wait $checking
