#!/usr/bin/env bash
# The installed tree works after it is moved and the source and the build folder are gone, and the .deb holds the same.
# Today's examples build against the first, and the first release's, unchanged, against the second.
set -euo pipefail
# shellcheck source=tests/install/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# check_examples FOLDER PREFIX
check_examples() {
  local examples=$1 prefix=$2 architecture tools
  enter_user_folder
  # The first picture alone: the same file with another shape, and the rest cut off.
  python3 -c 'data = open("images.npy", "rb").read().replace(b"(10,", b"( 1,", 1)
open("one.npy", "wb").write(data[: -9 * 28 * 28 * 4])'
  cmake -S "$examples/cpp" -B app -G Ninja "-DCMAKE_PREFIX_PATH=$prefix" >/dev/null
  expect "" cmake --build app
  for architecture in pynq-z2 tiny.json; do
    expect about app/compile model.onnx $architecture one.npy
    # The default preset's simulator comes with the package.
    if [[ $architecture == pynq-z2 ]]; then tools=/nowhere; else tools=$PATH; fi
    expect cycles env "PATH=$tools" app/run net.stp rtl one.npy found.npy
    "$prefix/bin/systile" run net.stp --device ref --input one.npy --output "expected-$architecture" >/dev/null
    cmp found.npy "expected-$architecture/probabilities.npy"
  done
  ! ldd app/run | grep protobuf || die "Systile::runtime needs protobuf"
  expect "Build files" cmake -S "$examples/cpp" -B bare -G Ninja "-DCMAKE_PREFIX_PATH=$prefix" \
    -DCMAKE_DISABLE_FIND_PACKAGE_Protobuf=ON

  cmake -S "$checkout/tests/install/kernels" -B kernels -G Ninja "-DCMAKE_PREFIX_PATH=$prefix" \
    "-DEXAMPLES=$examples" >/dev/null
  expect "" cmake --build kernels
  expect " 0 wrong sums" kernels/matmul_example
}

install_packages "${build_packages[@]}" dpkg-dev file git python3
install_onnxruntime_headers
copy_source
copy_first_release
cd "$work/source"
cmake --preset default --log-level=WARNING -DSYSTILE_BUILD_TESTS=OFF "-D$werror" >/dev/null
build all
cmake --install build --prefix "$work/first" >/dev/null
cpack --config build/CPackConfig.cmake -B "$work/deb" >/dev/null
cd "$work"
rm -rf source
moved="$work/moved here"
mv first "$moved"
! grep -rl "$work" "$moved/lib/cmake" || die "the CMake package names the place where it was built"

say "Checking the moved tree"
enter_user_folder
check_command "$moved/bin/systile"
find "$moved/include" -name '*.h' -print0 |
  xargs -0 -P "$(nproc)" -I HEADER c++ -std=c++20 -fsyntax-only -I "$moved/include" -include HEADER -x c++ /dev/null
mkdir finder
# shellcheck disable=SC2016  # The variable is CMake's.
printf '%s\n' 'cmake_minimum_required(VERSION 3.22)' 'project(Finder CXX)' 'find_package(Systile REQUIRED)' \
  'message("${Systile_PROVIDER_LIBRARY}")' >finder/CMakeLists.txt
expect "$moved/lib/systile/libsystile_provider.so" cmake -S finder -B finder/build -G Ninja "-DCMAKE_PREFIX_PATH=$moved"
check_examples "$moved/share/doc/systile/examples" "$moved"

say "Checking the .deb"
for library in exif protobuf tbb webp zip; do
  expect lib$library dpkg-deb --field "$work"/deb/systile_*.deb Depends
  expect lib$library-dev dpkg-deb --field "$work"/deb/systile_*.deb Recommends
done
dpkg-deb --extract "$work"/deb/systile_*.deb "$work/root"
diff <(cd "$work/root/usr" && find . -type f | sort) <(cd "$moved" && find . -type f | sort)
rm -r "$moved"
expect "Correct: 10 of 10" env PATH=/nowhere "$work/root/usr/bin/systile" run model.onnx --calibrate calibration.npy \
  --input images.npy --truth truth.npy
check_examples "$work/first-release/examples" "$work/root/usr"
du -h "$work"/deb/*.deb
