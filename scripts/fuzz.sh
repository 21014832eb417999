#!/usr/bin/env bash
# Runs libFuzzer on each parser in turn, under AddressSanitizer and UndefinedBehaviorSanitizer.
#   scripts/fuzz.sh [SECONDS [TARGET...]]    that much processor time for each; by default 600 and all
# Each target's corpus, log and findings stay in build/address/fuzz/TARGET/, and a later run goes on from there.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/dependencies.sh

seconds=${1:-600}
[[ $seconds =~ ^[1-9][0-9]*$ ]] || die "usage: scripts/fuzz.sh [SECONDS [TARGET...]]"
build_sanitized address fuzz
fuzzer=build/address/bin/fuzz
mapfile -t known < <("$fuzzer" 2>&1 | sed -n 's/^--target=//p')
targets=("${@:2}")
((${#targets[@]})) || targets=("${known[@]}")

TIMEFORMAT='processor seconds: %U + %S'
status=0
for target in "${targets[@]}"; do
  [[ " ${known[*]} " == *" $target "* ]] || die "there is no target '$target'; the targets are ${known[*]}"
  folder=build/address/fuzz/$target
  mkdir -p "$folder/corpus" "$folder/seeds"
  say "Fuzzing $target for $seconds s"
  if { time "$fuzzer" --target="$target" --seeds="$folder/seeds" --seconds="$seconds" -timeout=0 \
    -max_len=65536 -rss_limit_mb=4000 -print_final_stats=1 -artifact_prefix="$folder/" \
    "$folder/corpus" "$folder/seeds"; } 2>"$folder/log"; then
    echo "$target: no finding in $(awk '/number_of_executed_units/ {print $2}' "$folder/log") runs;" \
      "$(tail -n 1 "$folder/log")"
  else
    tail -n 60 "$folder/log"
    echo "$target: FAILED; repeat it with: $fuzzer --target=$target FILE"
    status=1
  fi
done
exit $status
