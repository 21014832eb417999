// Times the compiler's check and the host's conversions on one float model, and prints JSON.
//   tools_bench MODEL ARCHITECTURE SAMPLE.npy

#include <systile/compiler/compile.h>
#include <systile/driver/bindings.h>
#include <systile/host/tensor_io.h>
#include <systile/isa/error.h>

#include <chrono>
#include <cmath>

namespace systile::bench {
namespace {

/// The least is the one that the rest of the machine disturbed least.
double least_seconds(int runs, const std::function<void()>& work) {
  std::chrono::duration<double> least = std::chrono::hours(1);
  for (int run = 0; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    least = std::min<std::chrono::duration<double>>(least, std::chrono::steady_clock::now() - start);
  }
  return least.count();
}

struct TimedCompile {
  Program program;
  double seconds = 0;
  /// From the last calibration sample to the first tuned operation.
  double check_seconds = 0;
};

TimedCompile timed_compile(const std::string& model, const Architecture& architecture, const Sample& sample) {
  const auto start = std::chrono::steady_clock::now();
  const auto now = [&] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  double calibrated = 0;
  double checked = HUGE_VAL;
  CompileOptions options{.architecture = architecture, .calibration = {sample}, .tune_cache = {}};
  options.progress = [&](std::string_view stage, int64_t /*done*/, int64_t /*total*/) {
    if (stage == "calibrating") calibrated = now();
    if (stage == "tuning") checked = std::min(checked, now());
  };
  Program program = compile(model, options).program;
  return {std::move(program), now(), checked - calibrated};
}

void run(const std::string& model, const Architecture& architecture, const Sample& sample) {
  const TimedCompile compiled = timed_compile(model, architecture, sample);
  const Program& program = compiled.program;
  require(program.host_ops.empty(), "{}: must run wholly on the accelerator", model);
  const auto& segment = std::get<AcceleratorSegment>(program.segments.at(0));

  std::vector<std::byte> variables(program.variables_bytes);
  const auto converting = [&](driver::Rounding* rounding) {
    return least_seconds(2000,
                         [&] { driver::write_binding(segment.inputs[0], sample[0], variables, rounding); });
  };
  driver::Rounding rounding;
  const double unchecked = converting(nullptr);
  const double checked = converting(&rounding);
  fmt::print(R"({{"compileSeconds": {}, "checkSeconds": {}, "conversionSeconds": {}, )"
             R"("checkedConversionSeconds": {}}})"
             "\n",
             compiled.seconds, compiled.check_seconds, unchecked, checked);
}

}  // namespace
}  // namespace systile::bench

int main(int argc, char** argv) try {
  systile::require(argc == 4, "usage: tools_bench MODEL ARCHITECTURE SAMPLE.npy");
  systile::bench::run(argv[1], systile::load_architecture(argv[2]), {systile::host::read_npy(argv[3])});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
