#!/usr/bin/env bash
# Exports ResNet-18 and ResNet-50 into build/examples/, and classifies photographs with each. It installs and builds
# what it needs. Arguments go to classify.py, as in: --device ref
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source scripts/dependencies.sh

install_packages "${build_packages[@]}" python3-venv
build systile
if command -v micromamba >/dev/null; then
  # PyPI's PyTorch brings gigabytes of CUDA with it, and conda-forge's does not.
  environment=$(tools_folder)/pytorch
  [[ -x $environment/bin/python ]] ||
    micromamba create -q -y -p "$environment" -c conda-forge python=3.11 pytorch-cpu torchvision timm onnx scikit-image
else
  environment=$(python_environment torch torchvision timm onnx scikit-image)
fi
for network in resnet18 resnet50; do
  folder=build/examples/$network
  say "timm/$network.a1_in1k"
  [[ -e $folder/options.txt ]] || "$environment/bin/python" examples/imagenet/export.py "timm/$network.a1_in1k" "$folder"
  "$environment/bin/python" examples/imagenet/classify.py "$folder" "$@"
done
