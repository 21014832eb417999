#!/usr/bin/env bash
# Installs what is missing, builds build/bin/systile, and classifies ten pictures of clothes on the RTL.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/dependencies.sh

show_and_run() {
  say "$*"
  "$@"
}

install_packages "${build_packages[@]}"
build default_simulator systile

example=examples/fashion_mnist
show_and_run build/bin/systile run $example/model.onnx --calibrate $example/calibration.npy \
  --input $example/images.npy --labels $example/labels.txt --truth $example/truth.npy
