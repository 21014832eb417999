#include "tune/tsv.h"

#include <algorithm>
#include <charconv>

namespace systile {
namespace {

constexpr size_t kColumnCount = std::count(tune::kColumns.begin(), tune::kColumns.end(), '\t') + 1;
/// No tensor is longer, so no tile need be.
constexpr int64_t kLargestTile = int64_t{1} << 32;

std::vector<std::string> split_at_tabs(std::string_view line) {
  std::vector<std::string> fields(1);
  for (const char c : line) {
    if (c == '\t') {
      fields.emplace_back();
    } else {
      fields.back() += c;
    }
  }
  return fields;
}

int64_t parse_number(std::string_view column, const std::string& text, int64_t least, int64_t most) {
  int64_t value = 0;
  const char* end = text.data() + text.size();
  const std::from_chars_result result = std::from_chars(text.data(), end, value);
  require(result.ec == std::errc() && result.ptr == end && value >= least && value <= most,
          "{} is not a whole number from {} to {}", column, least, most);
  return value;
}

}  // namespace

std::string tune::format_row(const TuneKey& key, const TuneEntry& entry) {
  const kernels::Tiling& tiling = entry.tiling;
  return fmt::format("{}\t{}\t{}\t{}\t{}\t{}\t{:d}\t{:d}\t{:d}\t{}\t{}", key.volume(), key.name(), key.aux(),
                     tiling.m0, tiling.n0, tiling.k0, tiling.export_weights_to_chip,
                     tiling.export_input_to_chip, tiling.export_output_to_chip, entry.cycles,
                     entry.measured ? "measured" : "modelled");
}

TunedLaunch tune::parse_row(std::string_view line) {
  const std::vector<std::string> fields = split_at_tabs(line);
  require(fields.size() == kColumnCount, "it has {} columns instead of {}", fields.size(), kColumnCount);
  require(fields[10] == "measured" || fields[10] == "modelled",
          "origin is neither 'measured' nor 'modelled'");
  const kernels::Tiling tiling{parse_number("m0", fields[3], 1, kLargestTile),
                               parse_number("n0", fields[4], 1, kLargestTile),
                               parse_number("k0", fields[5], 1, kLargestTile),
                               parse_number("export_weights", fields[6], 0, 1) == 1,
                               parse_number("export_input", fields[7], 0, 1) == 1,
                               parse_number("export_output", fields[8], 0, 1) == 1};
  return {{fields[0], fields[1], fields[2]},
          {tiling, parse_number("cycles", fields[9], 0, int64_t{1} << 40), fields[10] == "measured"}};
}

std::string profile_tsv(std::span<const TunedLaunch> launches) {
  struct Total {
    const TunedLaunch* launch = nullptr;
    int64_t cycles = 0;
    int64_t calls = 0;
  };
  std::map<TuneKey, Total> by_key;
  int64_t all_cycles = 0;
  for (const TunedLaunch& launch : launches) {
    Total& total = by_key[launch.key];
    total = {&launch, total.cycles + launch.entry.cycles, total.calls + 1};
    all_cycles += launch.entry.cycles;
  }
  std::vector<Total> totals;
  totals.reserve(by_key.size());
  for (const auto& keyed : by_key) totals.push_back(keyed.second);
  std::stable_sort(totals.begin(), totals.end(),
                   [](const Total& a, const Total& b) { return a.cycles > b.cycles; });

  std::string text = fmt::format("total_cycles\tpercent\tcalls\t{}\n", tune::kColumns);
  for (const Total& total : totals) {
    text += fmt::format("{}\t{:.2f}\t{}\t{}\n", total.cycles,
                        100.0 * total.cycles / std::max<int64_t>(all_cycles, 1), total.calls,
                        tune::format_row(total.launch->key, total.launch->entry));
  }
  return text;
}

std::string trace_tsv(std::span<const TunedLaunch> launches) {
  std::string text = fmt::format("launch\t{}\n", tune::kColumns);
  for (size_t index = 0; index < launches.size(); ++index) {
    text += fmt::format("{}\t{}\n", index, tune::format_row(launches[index].key, launches[index].entry));
  }
  return text;
}

}  // namespace systile
