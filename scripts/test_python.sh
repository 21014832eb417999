#!/usr/bin/env bash
# Builds the Python module in build/python, and runs the tests that are written in Python.
#   scripts/test_python.sh [--with PYPI_PACKAGE] [PYTEST OPTIONS]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/dependencies.sh

install_packages "${build_packages[@]}"
provider=(systile_provider)
install_onnxruntime_headers || provider=()
environment=$(configure_python build)
if [[ ${1:-} == --with ]]; then
  environment=$(python_environment "${python_requirements[@]}" "$2")
  shift 2
fi
build default_simulator systile systile_python "${provider[@]}"
PYTHONPATH=$PWD/build/python exec "$environment/bin/python" -m pytest "$@"
