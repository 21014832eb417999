#!/usr/bin/env bash
# The installed tree works after it is moved and the source and the build folder are gone, a separate project builds
# against it, and the .deb holds the same.
set -euo pipefail
# shellcheck source=tests/install/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

install_packages "${build_packages[@]}" dpkg-dev file git python3
copy_source
cd "$work/source"
cmake --preset default --log-level=WARNING -DSYSTILE_BUILD_TESTS=OFF >/dev/null
build all >/dev/null
cmake --install build --prefix "$work/first" >/dev/null
cpack --config build/CPackConfig.cmake -B "$work/deb" >/dev/null
cd "$work"
rm -rf source
prefix="$work/moved here"
mv first "$prefix"
! grep -rl "$work" "$prefix/lib/cmake" || die "the CMake package names the place where it was built"

say "Checking the moved tree"
enter_user_folder
check_command "$prefix/bin/systile"

say "Building a separate project"
cmake -S "$prefix/share/doc/systile/examples/cpp" -B app -G Ninja "-DCMAKE_PREFIX_PATH=$prefix" >/dev/null
cmake --build app >/dev/null
# The first picture alone: the same file with another shape, and the rest cut off.
python3 -c 'data = open("images.npy", "rb").read().replace(b"(10,", b"( 1,", 1)
open("one.npy", "wb").write(data[: -9 * 28 * 28 * 4])'
for architecture in pynq-z2 tiny.json; do
  expect about app/compile model.onnx $architecture one.npy
  # The default preset's simulator comes with the package.
  if [[ $architecture == pynq-z2 ]]; then tools=/nowhere; else tools=$PATH; fi
  expect cycles env "PATH=$tools" app/run net.stp rtl one.npy found.npy
  "$prefix/bin/systile" run net.stp --device ref --input one.npy --output expected >/dev/null
  cmp found.npy expected/probabilities.npy
done
! ldd app/run | grep protobuf || die "Systile::runtime needs protobuf"
expect "Build files" cmake -S "$prefix/share/doc/systile/examples/cpp" -B bare -G Ninja \
  "-DCMAKE_PREFIX_PATH=$prefix" -DCMAKE_DISABLE_FIND_PACKAGE_Protobuf=ON

say "Checking the .deb"
expect libprotobuf dpkg-deb --field "$work"/deb/systile_*.deb Depends
dpkg-deb --extract "$work"/deb/systile_*.deb root
diff <(cd root/usr && find . -type f | sort) <(cd "$prefix" && find . -type f | sort)
expect "Correct: 10 of 10" env PATH=/nowhere root/usr/bin/systile run model.onnx --calibrate calibration.npy \
  --input images.npy --truth truth.npy
du -h "$work"/deb/*.deb
