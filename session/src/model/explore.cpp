#include <systile/driver/host_times.h>
#include <systile/isa/parts.h>
#include <systile/session/explore.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "model/design_space.h"

namespace systile {
namespace {

using Json = nlohmann::ordered_json;

/// An UltraRAM holds as much as eight block RAMs.
double ram_of(const Design& design) {
  return design.resources.block_rams + 8 * static_cast<double>(design.resources.ultra_rams);
}

/// Cycles leave out the host, so a design that gives it more must not pass for a smaller one.
bool is_smaller(const Design& a, const Design& b) {
  const auto size = [](const Design& d) {
    const Part& part = d.architecture.part;
    return std::tuple(d.trial.host_nodes, part.dsps, part.luts, d.resources.dsps, ram_of(d));
  };
  return size(a) < size(b);
}

bool beats(const Design& a, const Design& b) {
  return a.fits && a.architecture.format == b.architecture.format &&
         a.trial.host_nodes <= b.trial.host_nodes && a.seconds <= b.seconds &&
         a.resources.dsps <= b.resources.dsps && ram_of(a) <= ram_of(b) &&
         (a.seconds < b.seconds || a.resources.dsps < b.resources.dsps || ram_of(a) < ram_of(b));
}

/// The search on one part, in one number format. It grows the array until the rate is met, and then trims the
/// rest.
struct Track {
  Architecture base;
  std::vector<std::vector<Architecture>> sizes;
  size_t next_size = 0;
  std::optional<Design> best{};
  bool is_done = false;
};

class Explorer {
 public:
  Explorer(const ExploreOptions& options, const Trials& trials) : options_(options), trials_(trials) {
    found_.fps = options.fps;
  }

  Exploration run() {
    found_.designs = options_.fps ? smallest() : fastest();
    for (Design& design : found_.designs) {
      design.efficient = design.fits && std::ranges::none_of(found_.designs, [&](const Design& other) {
                           return beats(other, design);
                         });
    }
    return std::move(found_);
  }

 private:
  double hertz(const Architecture& a) const { return 1e6 * options_.clock_mhz.value_or(a.clock_mhz); }
  bool meets(const Design& design) const { return design.seconds * options_.fps.value_or(0) <= 1; }

  /// A place is empty where the model cannot run.
  std::vector<std::optional<Design>> attempt(const std::vector<Architecture>& architectures,
                                             bool with_samples) {
    const std::vector<Trial> trials = trials_(architectures, with_samples);
    std::vector<std::optional<Design>> designs(architectures.size());
    for (size_t index = 0; index < designs.size(); ++index) {
      const Architecture& a = architectures[index];
      const Trial& trial = trials.at(index);
      if (!trial.refusal.empty()) {
        found_.refusals.push_back(fmt::format("on {}: {}", a.name, trial.refusal));
        continue;
      }
      const double seconds = static_cast<double>(trial.cycles) / hertz(a);
      std::erase_if(found_.tried, [&](const Design& earlier) { return earlier.architecture == a; });
      designs[index] =
          found_.tried.emplace_back(Design{a, estimate_resources(a), trial, seconds, fits_part(a)});
    }
    return designs;
  }

  std::vector<Design> fastest() {
    std::vector<Architecture> bases = options_.bases;
    if (bases.empty()) std::ranges::transform(preset_names(), std::back_inserter(bases), load_architecture);
    std::vector<Architecture> all;
    for (const Architecture& base : bases)
      std::ranges::move(session::variations(base), std::back_inserter(all));
    attempt(all, options_.has_samples);
    if (found_.tried.empty()) fail("{}", found_.refusals.front());
    std::vector<Design> designs = found_.tried;
    std::ranges::stable_sort(designs, {}, &Design::seconds);
    return designs;
  }

  std::vector<Track> tracks() const {
    std::vector<Architecture> bases = options_.bases;
    if (bases.empty()) std::ranges::transform(known_parts(), std::back_inserter(bases), &KnownPart::base);
    std::vector<Track> all;
    for (const Architecture& base : bases) {
      for (const NumberFormat format : {NumberFormat::Int8, NumberFormat::Int16})
        all.push_back({base, session::arrays_by_size(base, format)});
    }
    return all;
  }

  /// Whether the multipliers could meet the rate if they never rested.
  bool could_meet(const Architecture& a) const {
    const auto macs = static_cast<double>(found_.tried.empty() ? 0 : found_.tried.front().trial.macs);
    return macs * options_.fps.value_or(0) <=
           hertz(a) * static_cast<double>((a.rows + a.vector_taps) * a.columns);
  }

  std::vector<Architecture> next_for(Track& track) const {
    if (track.is_done) return {};
    if (track.best) return session::trimmed(track.base, track.best->architecture);
    while (track.next_size < track.sizes.size()) {
      const std::vector<Architecture>& arrays = track.sizes[track.next_size++];
      // The largest is tried in any case, to tell how near the part comes.
      const auto could = [&](const Architecture& a) { return could_meet(a); };
      if (track.next_size == track.sizes.size() || std::ranges::any_of(arrays, could)) return arrays;
    }
    return {};
  }

  /// One step of every track, as one batch of trials. False if all had ended.
  bool advance(std::vector<Track>& tracks) {
    std::vector<Architecture> batch;
    std::vector<Track*> owners;
    for (Track& track : tracks) {
      std::ranges::move(next_for(track), std::back_inserter(batch));
      owners.resize(batch.size(), &track);
      track.is_done = track.best.has_value();
    }
    const std::vector<std::optional<Design>> designs = attempt(batch, /*with_samples=*/false);
    for (size_t index = 0; index < designs.size(); ++index) {
      Track& track = *owners[index];
      const std::optional<Design>& design = designs[index];
      if (!design || !meets(*design) || (track.best && !is_smaller(*design, *track.best))) continue;
      track.best = design;
      track.is_done = false;
    }
    return !batch.empty();
  }

  std::vector<Design> smallest() {
    std::vector<Track> all = tracks();
    const auto roomy = std::ranges::find_if(all, [](const Track& track) { return !track.sizes.empty(); });
    require(roomy != all.end(), "not even an array of 4 x 4 fits {}; give a larger part",
            all.front().base.part.name);
    // This tells how many products the model has.
    attempt({roomy->sizes.back().front()}, /*with_samples=*/false);
    while (advance(all)) {
    }
    if (found_.tried.empty()) fail("{}", found_.refusals.front());

    std::vector<Design> designs;
    for (const Track& track : all) {
      if (track.best) designs.push_back(*track.best);
    }
    if (designs.empty())
      fail_to_reach(found_.tried, "", "Give a larger part, a faster clock or a smaller model");
    if (options_.has_samples) designs = calibrated(designs);
    std::ranges::stable_sort(designs, is_smaller);
    return designs;
  }

  /// Those that still meet the rate once they have been calibrated and repaired.
  std::vector<Design> calibrated(const std::vector<Design>& designs) {
    std::vector<Architecture> architectures;
    std::ranges::transform(designs, std::back_inserter(architectures), &Design::architecture);
    std::vector<Design> compiled;
    for (const std::optional<Design>& design : attempt(architectures, /*with_samples=*/true)) {
      if (design) compiled.push_back(*design);
    }
    if (compiled.empty()) fail("{}", found_.refusals.back());
    std::vector<Design> kept;
    std::ranges::copy_if(compiled, std::back_inserter(kept), [&](const Design& d) { return meets(d); });
    if (kept.empty())
      fail_to_reach(compiled, " once it is calibrated and repaired", "Ask for a higher rate, to leave room");
    return kept;
  }

  [[noreturn]] void fail_to_reach(const std::vector<Design>& designs, std::string_view when,
                                  std::string_view way_out) const {
    const Design& fastest = *std::ranges::min_element(designs, {}, &Design::seconds);
    fail("no design reaches {:g} a second{}; the fastest, {} on {}, reaches {:.4g}. {}",
         options_.fps.value_or(0), when, fastest.architecture.name, fastest.architecture.part.name,
         1 / fastest.seconds, way_out);
  }

  const ExploreOptions& options_;
  const Trials& trials_;
  Exploration found_;
};

Json design_json(const Design& design, const std::optional<double>& fps) {
  const Architecture& a = design.architecture;
  const KnownPart* known = find_part(a.part.name);
  const auto cycles = static_cast<double>(design.trial.cycles);
  const double peak = cycles * static_cast<double>(a.rows * a.columns);
  return {{"name", a.name},
          {"boards", known != nullptr ? Json(known->boards) : Json::array()},
          {"cycles", design.trial.cycles},
          {"latencySeconds", design.seconds},
          {"neededClockMhz", fps ? Json(design.needed_clock_mhz(*fps)) : Json()},
          {"macEfficiency", peak > 0 ? static_cast<double>(design.trial.macs) / peak : 0},
          {"hostNodes", design.trial.host_nodes},
          {"hostSeconds", design.trial.host_seconds ? Json(*design.trial.host_seconds) : Json()},
          {"hostIsBottleneck", design.is_host_bound(fps)},
          {"sqnrDb", design.trial.sqnr_db ? Json(*design.trial.sqnr_db) : Json()},
          {"luts", design.resources.luts},
          {"dsps", design.resources.dsps},
          {"blockRams", design.resources.block_rams},
          {"ultraRams", design.resources.ultra_rams},
          {"fits", design.fits},
          {"efficient", design.efficient},
          {"architecture", Json::parse(to_json(a))}};
}

}  // namespace

Trial try_architecture(CompileJob job, const Architecture& architecture, bool with_samples) {
  job.options.architecture = architecture;
  job.options.progress = nullptr;
  if (!with_samples) job.options.calibration_stream = {};
  try {
    const Program program = job.compile().program;
    Trial trial{program.stats.cycles, program.stats.macs, std::ssize(program.host_ops)};
    for (const OutputQuality& output : program.quality)
      trial.sqnr_db = std::min(trial.sqnr_db.value_or(output.sqnr_db), output.sqnr_db);
    if (const std::optional<HostTimes> host = time_host(program)) trial.host_seconds = host->seconds();
    return trial;
  } catch (const Error& error) {
    return {.refusal = error.what()};
  }
}

Trials local_trials(const CompileJob& job) {
  return [job](const std::vector<Architecture>& architectures, bool with_samples) {
    std::vector<Trial> trials;
    for (const Architecture& architecture : architectures) {
      if (job.options.progress)
        job.options.progress("estimating", std::ssize(trials), std::ssize(architectures));
      trials.push_back(try_architecture(job, architecture, with_samples));
    }
    return trials;
  };
}

Exploration explore(const ExploreOptions& options, const Trials& trials) {
  for (const auto& [name, value] : {std::pair("rate", options.fps), std::pair("clock", options.clock_mhz)})
    require(!value || (std::isfinite(*value) && *value > 0), "the {} must be a number above 0", name);
  return Explorer(options, trials).run();
}

std::string to_json(const Exploration& exploration) {
  const auto list = [&](const std::vector<Design>& designs) {
    Json all = Json::array();
    for (const Design& design : designs) all.push_back(design_json(design, exploration.fps));
    return all;
  };
  const Json json{{"fps", exploration.fps ? Json(*exploration.fps) : Json()},
                  {"architectures", list(exploration.designs)},
                  {"tried", exploration.fps ? list(exploration.tried) : Json::array()},
                  {"refusals", exploration.refusals}};
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace systile
