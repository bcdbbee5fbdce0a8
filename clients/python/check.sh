#!/bin/sh
# Lints, type-checks and tests the Python client against the built server. Arguments go to pytest.
set -eu
cd "$(dirname "$0")"
[ -f ../../dist/cli.js ] || { echo "Build the server first: npm run build" >&2; exit 1; }

if ! cmp -s pyproject.toml .venv/pyproject.toml; then
  "${PYTHON:-python3}" -m venv --clear .venv
  .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
  cp pyproject.toml .venv/
fi
.venv/bin/ruff check --config pyproject.toml . ../../bench/wide ../../bench/python ../../examples/fastapi
.venv/bin/ruff format --config pyproject.toml --check . ../../bench/wide ../../bench/python ../../examples/fastapi
.venv/bin/python scripts/generate_types.py --check
.venv/bin/mypy
.venv/bin/lint-imports --no-cache --no-logo
.venv/bin/python -m pytest --quiet "$@"
