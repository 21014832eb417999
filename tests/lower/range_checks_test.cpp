// What the Runner makes of samples that calibration did not foresee, as a C++ user meets it.

#include <systile/compiler/compile.h>
#include <systile/driver/runner.h>
#include <systile/host/tensor_io.h>

#include "lower/networks.h"
#include "support/refusal.h"

namespace systile::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr int64_t kWidth = 64;

Tensor filled(float value, const Shape& shape = {1, kWidth}) {
  return tensor_of(shape, Floats(element_count(shape), value));
}

Sample noise(uint32_t seed, float reach = 1) { return {random_tensor({1, kWidth}, seed, -reach, reach)}; }

/// Two products, calibrated on noise. The first sums its inputs, so equal ones take it far out of its range.
Program summing_program(const Architecture& architecture) {
  Net net;
  const std::string sums = net.node("MatMul", {net.in({1, kWidth}), net.constant(filled(1, {kWidth, 8}))});
  net.output(net.node("MatMul", {sums, net.weights({8, 4}, 0.5F, 1)}));
  CompileOptions options{.architecture = architecture, .tune = false};
  for (uint32_t seed = 0; seed < 64; ++seed) options.calibration.push_back(noise(seed));
  return compile(net.simplified(), options).program;
}

std::string refusal_for(const Program& program, const std::vector<Sample>& samples,
                        const std::string& device = "ref") {
  return refusal_of([&] {
    run_samples(
        program, device, {}, std::ssize(samples), [&](int64_t index) { return samples[index]; },
        [](int64_t /*sample*/, const RunResult& /*result*/) {});
  });
}

TEST(RangeChecks, NameTheFirstSpoiledSampleWithItsTensorValueAndRange) {
  for (const Architecture& architecture : both_formats()) {
    const Program program = summing_program(architecture);
    EXPECT_THAT(refusal_for(program, {noise(100), {filled(100)}, {filled(200)}}),
                AllOf(HasSubstr("sample 1: 'x1' reaches 100, and its calibrated range is -"),
                      HasSubstr("--saturate")));
  }
}

TEST(RangeChecks, SeeSaturationInsideTheCoreOnEveryDevice) {
  const Program program = summing_program(load_architecture("pynq-z2"));
  for (const char* device : {"ref", "rtl"}) {
    EXPECT_THAT(refusal_for(program, {noise(100), {filled(0.9F)}}, device),
                HasSubstr("sample 1: 'MatMul1_0' reaches 57."));
  }
}

TEST(RangeChecks, PassOrdinaryBlankAndQuietSamples) {
  for (const Architecture& architecture : both_formats()) {
    const Program program = summing_program(architecture);
    const auto device = open_device("ref", architecture);
    Runner runner(program, *device);
    EXPECT_THAT(floats_of(runner.run(Sample{filled(0)}).outputs[0]),
                testing::Each(testing::FloatNear(0, 0.01F)));
    for (uint32_t seed = 100; seed < 600; ++seed) EXPECT_EQ(runner.run(noise(seed)).fit.spoiled, "");
    EXPECT_THAT(runner.run(noise(1, 1e-5F)).fit.shrunk, HasSubstr("'x1' only spans"));
  }
}

TEST(RangeChecks, RefuseARunWhoseEverySampleShrinks) {
  const Program program = summing_program(int8_square());
  EXPECT_THAT(refusal_for(program, {{filled(0)}, noise(1, 0.01F), noise(2, 0.01F)}),
              HasSubstr("every sample shrinks to a step or two: in sample 1, 'x1' only spans"));
  EXPECT_THAT(refusal_for(program, {{random_tensor({1, kWidth}, 1, -0.11F, -0.1F)}}),
              HasSubstr("every sample shrinks"));
}

TEST(RangeChecks, ClampOrReportOnRequestAndLeaveTheRunnerUsable) {
  const Program program = summing_program(int8_square());
  const auto device = open_device("ref", program.architecture);
  const Sample wild{filled(100)};
  const RunResult clamped = Runner(program, *device, std::nullopt, OutOfRange::Saturate).run(wild);
  const RunResult reported = Runner(program, *device, std::nullopt, OutOfRange::Report).run(wild);
  EXPECT_EQ(clamped.outputs, reported.outputs);
  EXPECT_THAT(reported.fit.spoiled, HasSubstr("'x1' reaches 100"));
  Runner runner(program, *device);
  const std::vector<Tensor> before = runner.run(noise(1)).outputs;
  EXPECT_THROW(runner.run(wild), RangeError);
  EXPECT_EQ(runner.run(noise(1)).outputs, before);
}

TEST(RangeChecks, CoverAProgramOfVersion1) {
  const std::filesystem::path folder = SYSTILE_SOURCE_DIR "/tests/fixtures/v1";
  Tensor picture = host::read_npy(folder / "input.npy");
  for (float& pixel : picture.mutable_values<float>()) pixel *= 255;
  EXPECT_THAT(refusal_for(load_program(folder / "program.stp"), {{picture}}), HasSubstr("'image' reaches"));
}

/// The middle tensor is the mean of the input's channels, so equal channels take it beyond its range.
void expect_only_far_misses_to_count(const std::string& activation) {
  const Shape shape{1, 64, 64, 64};
  Net net;
  const std::string means =
      net.node("Conv", {net.in(shape), net.constant(filled(1.0F / 64, {64, 64, 1, 1}))});
  net.output(net.conv(net.node(activation, {means}), {8, 64, 1, 1}));
  const Program program =
      compile(net.simplified(),
              {.architecture = int8_square(), .calibration = {net.sample()}, .clip = false, .tune = false})
          .program;
  const Floats channels = floats_of(net.sample()[0]);
  float largest = 0;
  for (int64_t pixel = 0; pixel < 4096; ++pixel) {
    float sum = 0;
    for (int64_t channel = 0; channel < 64; ++channel) sum += channels[channel * 4096 + pixel];
    largest = std::max(largest, sum / 64);
  }
  const auto device = open_device("ref", program.architecture);
  Runner runner(program, *device, std::nullopt, OutOfRange::Report);
  const auto with_a_pixel_at = [&](float value) {
    Sample sample = net.sample();
    for (int64_t channel = 0; channel < 64; ++channel)
      sample[0].mutable_values<float>()[channel * 4096] = value;
    return runner.run(sample);
  };
  EXPECT_EQ(with_a_pixel_at(1.4F * largest).report.saturated, 0);
  EXPECT_EQ(with_a_pixel_at(3.5F * largest).report.saturated, 64);
  EXPECT_THAT(runner.run(Sample{filled(0.9F, shape)}).fit.spoiled, HasSubstr("'Conv1_0' reaches 0.9"));
}

TEST(RangeChecks, CountOnlyFarMissesInALongNetworksLargeTensors) {
  for (const char* activation : {"Identity", "HardSwish"}) {
    SCOPED_TRACE(activation);
    expect_only_far_misses_to_count(activation);
  }
}

TEST(RangeChecks, CountOnlyFarMissesInALongNetworksAttention) {
  // Each query takes about the mean of the values, which is far smaller than they are.
  const Shape shape{1, 8, 256, 32};
  Net net;
  const std::string queries = net.in(shape, -0.1F, 0.1F);
  const std::string scores = net.node("MatMul", {queries, net.in({1, 8, 32, 256})});
  const std::string weights = net.node("Softmax", {scores});
  const std::string means = net.node("MatMul", {weights, net.in(shape)});
  net.output(net.node("MatMul", {means, net.weights({32, 32}, 0.5F, 1)}));
  const Program program =
      compile(net.simplified(),
              {.architecture = int8_square(), .calibration = {net.sample()}, .clip = false, .tune = false})
          .program;
  const auto check = std::ranges::find(program.range_checks, 0, &RangeCheck::layer);
  ASSERT_NE(check, program.range_checks.end());
  const auto device = open_device("ref", program.architecture);
  Runner runner(program, *device, std::nullopt, OutOfRange::Report);
  const auto with_a_channel_at = [&](float steps) {
    Sample sample = net.sample();
    for (int64_t key = 0; key < 256; ++key) sample[2].mutable_values<float>()[key * 32] = steps * check->step;
    return runner.run(sample);
  };
  EXPECT_EQ(with_a_channel_at(200).report.saturated, 0);
  EXPECT_EQ(with_a_channel_at(320).report.saturated, 256);
  Sample far = net.sample();
  far[2] = filled(0.9F, shape);
  EXPECT_THAT(runner.run(far).fit.spoiled, HasSubstr(check->tensor + "' reaches 0."));
}

}  // namespace
}  // namespace systile::test
