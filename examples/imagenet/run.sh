#!/usr/bin/env bash
# Exports two ResNets and a vision transformer into build/examples/, and classifies photographs with each. It installs
# and builds what it needs. MODELS names others of timm's. Arguments go to classify.py, as in: --device ref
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
for model in ${MODELS:-resnet18.a1_in1k resnet50.a1_in1k vit_small_patch16_224.augreg_in21k_ft_in1k}; do
  folder=build/examples/${model%%.*}
  say "timm/$model"
  [[ -e $folder/options.txt ]] || "$environment/bin/python" examples/imagenet/export.py "timm/$model" "$folder"
  "$environment/bin/python" examples/imagenet/classify.py "$folder" "$@"
done
