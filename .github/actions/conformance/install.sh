#!/usr/bin/env bash
# install.sh PYTHON: puts dtypecheck into an environment of its own, and names that one's Python as `python`.
# In the job's Python, its dependencies would replace the runtime under test.
set -euo pipefail
cd "$(dirname "$0")/../../.."
unset PYTHONPATH PIP_CONSTRAINT PIP_TARGET PIP_PREFIX PIP_USER # the job's, and not meant for this

home="$RUNNER_TEMP/dtypecheck-environment"
python="$home/bin/python"
if [ "$RUNNER_OS" = Windows ]; then python="$home/Scripts/python.exe"; fi

if [ ! -e "$python" ]; then "$1" -I -m venv "$home"; fi # a job may use the action twice
"$python" -I -m pip install --quiet --no-compile --constraint .ci/constraints.txt .
echo "python=$python" >> "$GITHUB_OUTPUT"
