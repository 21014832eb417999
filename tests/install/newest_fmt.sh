#!/usr/bin/env bash
# Every source is accepted with conda-forge's newest fmt. CXX names the compiler.
set -euo pipefail
# shellcheck source=tests/install/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

command -v micromamba >/dev/null || die "this check needs micromamba, to install conda-forge's fmt"
install_packages "${build_packages[@]}" "${test_packages[@]}"
micromamba create --quiet --yes --no-deps --prefix "$work/fmt" --channel conda-forge fmt >/dev/null
cmake -S . -B "$work/build" -G Ninja --log-level=WARNING -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON \
  "-Dfmt_DIR=$work/fmt/lib/cmake/fmt" >/dev/null
cd "$work/build"
ninja -t commands -s compiler/generated/schema_generated.h | sh
python3 -c 'import json
for unit in json.load(open("compile_commands.json")):
    if "/embedded_" not in unit["file"]: print(unit["command"], "-fsyntax-only")' |
  xargs -d '\n' -n 1 -P "$(nproc)" sh -c
say "Every source is accepted with fmt $(basename "$work"/fmt/conda-meta/fmt-*.json .json | cut -d - -f 2)"
