#!/usr/bin/env bash
# Prints a Python that tieout runs on: PYTHON if it is one. On EMR, python3 is 3.9.
for candidate in ${PYTHON:-} python3 python3.13 python3.12 python3.11; do
  if "$candidate" -c 'import sys, venv, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    echo "$candidate"
    exit 0
  fi
done
echo "error: tieout needs Python 3.11 or later with its venv module (on Debian: apt-get install python3-venv)" >&2
exit 1
