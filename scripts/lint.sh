#!/usr/bin/env bash
# Installs the linters and runs them on the named files, or on the whole tree. See --help.
set -euo pipefail
caller=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/dependencies.sh

# Versions of clang-format disagree, so one is fixed. Before 21, clang-tidy also searches the system's
# headers, which takes several times as long.
export CLANG_FORMAT=${CLANG_FORMAT:-clang-format-14}
export CLANG_TIDY=${CLANG_TIDY:-clang-tidy-22}
for tool in "$CLANG_FORMAT" "$CLANG_TIDY"; do
  command -v "$tool" >/dev/null || lint_packages+=("$tool")
done

install_packages "${build_packages[@]}" "${test_packages[@]}" "${lint_packages[@]}"
require_verilator
environment=$(python_environment "${lint_requirements[@]}")
export PATH=$environment/bin:$PATH
configure_python >/dev/null
cache=$(tools_folder)/lint
root=$PWD
cd "$caller"
exec python3 "$root/scripts/lint" --cache "$cache" "$@"
