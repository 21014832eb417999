#!/usr/bin/env bash
# A wheel, a runtime-only wheel and `pip install git+file://...` each work in a fresh environment, once the source
# and the build folder are gone. So does the first release's Python, unchanged.
set -euo pipefail
# shellcheck source=tests/install/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

install_packages "${build_packages[@]}" "${python_packages[@]}" git
install_onnxruntime_headers
builder=$(python_environment "${python_requirements[@]}")
copy_source
copy_first_release

# The compiler's name and the build folder's depth are the ordinary build's, so that ccache has the objects.
export CXX=c++ CMAKE_ARGS=-D$werror SKBUILD_BUILD_DIR=build PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1
build_wheel() {
  say "Building the $1 wheel"
  "$builder/bin/pip" wheel --no-build-isolation --no-deps --wheel-dir "$work/$1-wheel" "${@:2}" "$work/source"
  rm -rf "$work/source/build"
}
install_in_new_environment() {
  say "Installing $2"
  python3 -m venv "$work/$1"
  "$work/$1/bin/pip" install "$2" onnxruntime pillow
}
build_wheel full
build_wheel runtime --config-settings cmake.define.SYSTILE_RUNTIME_ONLY=ON
install_in_new_environment git "git+file://$work/source"
rm -rf "$work/source"
install_in_new_environment full "$work"/full-wheel/*.whl
install_in_new_environment runtime "$work"/runtime-wheel/*.whl

for environment in git full; do
  say "Checking the $environment environment"
  enter_user_folder
  python=$work/$environment/bin/python
  for program in "$work/$environment"/lib/python*/site-packages/systile/{bin/systile,_core.*.so,lib/systile/libsystile_provider.so}; do
    outside=$(ldd "$program" | grep -E 'lib(exif|fmt|onnx|protobuf|stb|tbb|webp|zip)' | grep -v "=> $work/" || true)
    [[ -z $outside ]] || die "$program needs libraries that the wheel does not bring: $outside"
  done
  for library in exif fmt protobuf protozero tbb webp xxhash zip; do
    compgen -G "$work/$environment/lib/python*/site-packages/systile/licences/lib$library*" >/dev/null ||
      die "the wheel lacks the licence of lib$library"
  done
  check_command "$work/$environment/bin/systile"
  expect "10 of 10" env PATH=/nowhere "$python" "$checkout/tests/install/classify.py" model.onnx rtl pynq-z2
  expect "10 of 10" "$python" "$checkout/tests/install/classify.py" model.onnx rtl tiny.json
  expect "10 of 10" env PATH=/nowhere "$python" "$checkout/tests/install/provider.py" model.onnx context.onnx
  expect "One inference" "$python" "$checkout/tests/install/first_release.py" "$work/first-release"
done

say "Checking the runtime environment"
"$work/full/bin/systile" compile model.onnx --calibrate calibration.npy -o net.stp >/dev/null
python=$work/runtime/bin/python
expect "10 of 10" "$python" "$checkout/tests/install/classify.py" net.stp ref
expect "Correct: 10 of 10" "$work/runtime/bin/systile" run net.stp --device ref --input images.npy --truth truth.npy
expect_failure "has no compiler" "$python" "$checkout/tests/install/classify.py" model.onnx ref pynq-z2
expect "10 of 10" "$python" "$checkout/tests/install/provider.py" context.onnx
[[ -z $(find "$work/runtime" -name 'libprotobuf*.so*') ]] || die "the runtime-only wheel holds protobuf"
du -h "$work"/*-wheel/*.whl
