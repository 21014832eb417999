#!/usr/bin/env bash
# Runs the tests under Clang's sanitizers.
#   scripts/sanitize.sh address [CTEST OPTIONS]   all, under AddressSanitizer and UndefinedBehaviorSanitizer
#   scripts/sanitize.sh thread                    those of the threaded libraries, under ThreadSanitizer
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/dependencies.sh

case ${1:-} in
address)
  build_sanitized address all
  # The simulated board has a copy of the driver in it.
  export ASAN_OPTIONS=detect_odr_violation=0 UBSAN_OPTIONS=print_stacktrace=1
  export LSAN_OPTIONS="suppressions='$PWD/cmake/sanitizers/leaks.txt':print_suppressions=0"
  ctest --test-dir build/address --output-on-failure --parallel "$(nproc)" --no-tests=error --timeout 3600 "${@:2}"
  ;;
thread)
  programs=(robustness_tests host_tests driver_tests)
  build_sanitized thread "${programs[@]}"
  export TSAN_OPTIONS=halt_on_error=1
  # The random programs on the RTL run on one thread.
  for program in "${programs[@]}"; do "build/thread/bin/$program" --gtest_brief=1 --gtest_filter='-*RandomOnRtl*'; done
  ;;
*) die "usage: scripts/sanitize.sh address|thread" ;;
esac
