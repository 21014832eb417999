#include <systile/compiler/cost_model.h>
#include <systile/compiler/tuner.h>
#include <systile/isa/parallel.h>

#include <algorithm>
#include <sstream>

namespace systile {
namespace {

/// A modelled entry is cheap to find again, so they are saved in batches.
constexpr std::chrono::seconds kSaveInterval{1};

/// The candidates by the cost model, fastest first. A tie goes to the earlier one.
std::vector<TuneEntry> rank(const kernels::Operation& operation, const kernels::Site& site) {
  const std::vector<kernels::Tiling> tilings = kernels::candidate_tilings(operation, site);
  ensure(!tilings.empty(), "an operation has no candidate tilings");
  std::vector<TuneEntry> ranked(tilings.size());
  parallel_for(std::ssize(tilings), [&](int64_t index) {
    ranked[index] = {tilings[index], estimate_cycles(operation, tilings[index], site)};
  });
  std::stable_sort(ranked.begin(), ranked.end(),
                   [](const TuneEntry& a, const TuneEntry& b) { return a.cycles < b.cycles; });
  return ranked;
}

std::string describe(const kernels::Tiling& tiling) {
  std::ostringstream text;
  text << tiling;
  return text.str();
}

}  // namespace

Tuner::Tuner(TuneCache& cache, TuneOptions options) : cache_(cache), options_(std::move(options)) {
  require(options_.measured_candidates > 0, "the number of candidates to measure must be at least 1, not {}",
          options_.measured_candidates);
}

Tuner::~Tuner() { cache_.save(); }

kernels::Tiling Tuner::choose(const kernels::Operation& operation, const kernels::Site& site) {
  const TuneKey key = tune_key(operation, site);
  std::optional<TuneEntry> entry = cache_.find(key, operation, site);
  if (entry && (entry->measured || !options_.stopwatch)) {
    ++report_.hits;
  } else {
    ++report_.misses;
    entry = search(operation, site);
    cache_.store(key, *entry);
    if (entry->measured || std::chrono::steady_clock::now() - last_save_ > kSaveInterval) {
      cache_.save();
      last_save_ = std::chrono::steady_clock::now();
    }
  }
  report_.launches.push_back({key, *entry});
  return entry->tiling;
}

TuneEntry Tuner::search(const kernels::Operation& operation, const kernels::Site& site) const {
  const std::vector<TuneEntry> ranked = rank(operation, site);
  if (!options_.stopwatch) return ranked.front();

  const Measurement first = measure(operation, ranked.front().tiling, site, options_.stopwatch);
  TuneEntry best{ranked.front().tiling, first.cycles, true};
  for (int64_t index = 1; index < std::min(std::ssize(ranked), options_.measured_candidates); ++index) {
    const kernels::Tiling& tiling = ranked[index].tiling;
    const Measurement measurement = measure(operation, tiling, site, options_.stopwatch);
    require(measurement.output == first.output,
            "two tilings gave different results, so the device or Systile is faulty: ({}) and ({})",
            describe(ranked.front().tiling), describe(tiling));
    if (measurement.cycles < best.cycles) best = {tiling, measurement.cycles, true};
  }
  return best;
}

}  // namespace systile
