// Times `ref` and the host's conversions on one program, and prints JSON.
//   tools_bench NET.stp

#include <systile/driver/bindings.h>
#include <systile/driver/runner.h>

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

Tensor ramp(const TensorSpec& spec) {
  Tensor values(DType::Float32, spec.shape);
  int next = 0;
  for (float& value : values.mutable_values<float>()) value = static_cast<float>(next++ % 255) / 128 - 1;
  return values.cast(spec.type);
}

void run(const std::string& path) {
  const Program program = load_program(path);
  const auto* segment =
      program.segments.size() == 1 ? std::get_if<AcceleratorSegment>(&program.segments[0]) : nullptr;
  if (segment == nullptr || program.inputs.size() != 1)
    fail("{}: must have one input and run wholly on the accelerator", path);
  const std::vector<Tensor> inputs{ramp(program.inputs[0])};

  std::vector<std::byte> variables(program.variables_bytes);
  const double conversion = least_seconds(200, [&] {
    driver::write_binding(segment->inputs.front(), inputs[0], variables);
    for (const Binding& output : segment->outputs) driver::read_binding(output, variables);
  });
  const std::unique_ptr<Device> device =
      open_device("ref", program.architecture, {.ref = {.check_races = false}});
  Runner runner(program, *device);
  const double inference = least_seconds(20, [&] { runner.run(inputs); });
  fmt::print("{{\"conversionSeconds\": {}, \"refSeconds\": {}}}\n", conversion, inference);
}

}  // namespace
}  // namespace systile::bench

int main(int argc, char** argv) try {
  systile::require(argc == 2, "usage: tools_bench NET.stp");
  systile::bench::run(argv[1]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
