#!/usr/bin/env bash
# Exports SmolLM2 into build/examples/chat, and chats with it. It installs and builds what it needs. Arguments go to
# chat.py, as in: --say "Hello!"
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source scripts/dependencies.sh

install_packages "${build_packages[@]}"
configure_python build >/dev/null
build systile_python
model=build/examples/chat/smollm2.onnx
if [[ ! -e $model ]]; then
  mkdir -p "${model%/*}"
  exporter=${EXPORT_PYTHON:-$(python_environment onnx torch 'transformers>=5,<6')/bin/python}
  "$exporter" examples/chat/export.py HuggingFaceTB/SmolLM2-135M-Instruct "$model"
fi
environment=$(python_environment huggingface_hub numpy 'tokenizers<1')
PYTHONPATH=$PWD/build/python exec "$environment/bin/python" examples/chat/chat.py "$model" "$@"
