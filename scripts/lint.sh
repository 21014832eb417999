#!/usr/bin/env bash
# Installs the linters and runs them on the named files, or on the whole tree. See --help.
set -euo pipefail
caller=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/dependencies.sh

install_packages "${build_packages[@]}" "${test_packages[@]}" "${lint_packages[@]}"
require_verilator
install_onnxruntime_headers
environment=$(python_environment "${lint_requirements[@]}")
export PATH=$environment/bin:$PATH
# A folder of its own lets the linters run beside a build. With no precompiled headers, they notice a missing include.
configure_python build/lint -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON >/dev/null
root=$PWD
cd "$caller"
PYTHONPATH=$root/scripts/synth exec python3 "$root/scripts/lint" "$@"
