#!/usr/bin/env bash
# Sets up what is missing, then runs the linters and every test.
#   --quick     the linters, and every test that needs no JVM
#   ARGUMENT…   only pytest, with those arguments
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scripts/setup.sh dev
export PATH=$PWD/.venv/bin:$PATH
unset PYTHONDONTWRITEBYTECODE # or each process that a test starts would compile its libraries again
case "$*" in
  --quick) chosen=(--numprocesses 4 -m "not jvm") ;; # they mostly wait for servers, so two share each core
  "")
    chosen=(--numprocesses 2 --durations 10)
    PYTHONPATH=tests python -m support.downloads &
    trap wait EXIT
    ;;
  *) exec pytest "$@" ;;
esac
ruff check .
ruff format --check .
mypy
lint-imports
pytest --dist worksteal --quiet "${chosen[@]}"
