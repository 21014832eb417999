#!/usr/bin/env bash
# Runs search.py in build/examples/minilm. It installs and builds what it needs. Arguments go to it, as in: --device ref
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source scripts/dependencies.sh

install_packages "${build_packages[@]}" python3-venv
build systile
environment=$(python_environment huggingface_hub onnxruntime 'tokenizers<1')
"$environment/bin/python" examples/minilm/search.py build/examples/minilm "$@"
