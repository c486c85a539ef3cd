#!/usr/bin/env bash
# Runs the quick tests on the lowest versions that pyproject.toml allows, and then on Python 3.13
# with the newest. Arguments go to pytest. First set up .venv, as the README says.
set -euo pipefail
cd "$(dirname "$0")/.."
quick=(-m "not stan and not slow" "$@")

# Our own requirements, each pinned at its lower bound.
.venv/bin/python - > .venv/lowest.txt <<'PYTHON'
import re, tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
for line in project["dependencies"]:
    print(re.sub(r"^([\w-]+)(\[\w+\])?>=([\d.]+)[^;]*", r"\1==\3", line))
PYTHON
tools=(hypothesis playwright polars pytest pytest-xdist)

python3 -m venv .venv/lowest
.venv/lowest/bin/pip install -q --constraint .venv/lowest.txt -e ".[formats,notebooks]" "${tools[@]}"
# Old libraries call things that their own, newer, dependencies have since deprecated.
.venv/lowest/bin/pytest -W ignore::DeprecationWarning "${quick[@]}"

.venv/bin/python .ci/python.py 3.13 .venv/newest
.venv/newest/bin/python -m pip install -q -e ".[formats,notebooks]" "${tools[@]}"
.venv/newest/bin/python -m pytest "${quick[@]}"
