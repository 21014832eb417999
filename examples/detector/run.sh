#!/usr/bin/env bash
# Runs detect.py. It installs and builds what it needs. Arguments go to it, as in: photo.jpg --device ref
set -euo pipefail
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
caller=$PWD
cd "$here/../.."
source scripts/dependencies.sh

install_packages "${build_packages[@]}"
configure_python build >/dev/null
build systile_python
environment=$(python_environment ai-edge-litert numpy pillow scikit-image)
# Only the model is wanted from this package, so any of its wheels will do.
models=$PWD/build/examples/detector
[[ -d $models/mediapipe ]] ||
  "$environment/bin/pip" install --quiet --disable-pip-version-check --no-deps --only-binary :all: \
    --python-version 3.11 --platform manylinux2014_x86_64 --target "$models" mediapipe==0.10.14
export PYTHONPATH=$PWD/build/python
cd "$caller"
exec "$environment/bin/python" "$here/detect.py" \
  "$models/mediapipe/modules/face_detection/face_detection_full_range_sparse.tflite" "$@"
