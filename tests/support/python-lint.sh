# shellcheck shell=bash
# Sourced by the lint script of a Python suite: checks its folder and this one.
source ../support/venv.sh

tools="$(venv ../../scripts/harness/requirements-lint.txt)/bin"
ruff_options=(--no-cache --config ../support/ruff.toml . ../support)
"$tools/ruff" format --check "${ruff_options[@]}"
"$tools/ruff" check "${ruff_options[@]}"
# The clients ship no type information.
"$tools/mypy" --strict --ignore-missing-imports --allow-subclassing-any \
    --cache-dir "$TEST_CACHE/mypy/${PWD##*/}" ./*.py ../support/*.py
