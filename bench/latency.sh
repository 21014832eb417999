#!/usr/bin/env bash
# Installs and builds what latency.py needs, then runs it. See --help.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/dependencies.sh

install_packages "${build_packages[@]}"
configure_python build >/dev/null
build systile_python
environment=$(python_environment numpy onnx onnxruntime sympy)
PYTHONPATH=$PWD/build/python exec "$environment/bin/python" bench/latency.py "$@"
