#include <systile/host/transpose.h>
#include <systile/kernels/conv_kernel.h>
#include <systile/kernels/floor_kernel.h>
#include <systile/kernels/matmul_kernel.h>

#include <cmath>
#include <numeric>
#include <sstream>

#include "compiler/kernel.h"
#include "values.h"

namespace systile::cli {
namespace {

template <typename Descriptor>
std::string as_text(const Descriptor& descriptor) {
  std::ostringstream text;
  text << descriptor;
  return text.str();
}

struct MatMulArguments {
  KernelArguments common;
  ProductArguments product;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  std::string lhs_batch;
  std::string rhs_batch;
  bool constant_lhs = false;
  bool computed_rhs = false;
  MatMulKernelInfo info;
};

Shape matrices(const std::string& batch, const std::string& option, int64_t rows, int64_t columns) {
  Shape shape = batch.empty() ? Shape{} : parse_shape(batch, option);
  shape.insert(shape.end(), {rows, columns});
  return shape;
}

Tensor stored(const Tensor& matrices, bool transposed) {
  std::vector<int64_t> order(matrices.shape().size());
  std::iota(order.begin(), order.end(), 0);
  if (transposed) std::swap(order[order.size() - 2], order.back());
  return host::transpose(matrices, order);
}

void run_matmul(const MatMulArguments& a, bool json) {
  require_usage(std::min({a.m, a.n, a.k}) >= 1, "--m, --n and --k take numbers of at least 1");
  KernelTrial trial(a.common);
  const Tensor lhs = trial.random_levels(matrices(a.lhs_batch, "--lhs-batch", a.m, a.k));
  const Tensor rhs = trial.random_levels(matrices(a.rhs_batch, "--rhs-batch", a.k, a.n));
  const MatMulKernelInfo info{a.info.adj_lhs,           a.info.adj_rhs,           a.product.m0.value_or(1),
                              a.product.n0.value_or(1), a.product.k0.value_or(1), a.info.export_rhs_to_chip};
  const QueueTensor& left = trial.operand(stored(lhs, info.adj_lhs), a.constant_lhs);
  const QueueTensor& right = trial.operand(stored(rhs, info.adj_rhs), !a.computed_rhs);
  QueueTensor& output = trial.sums(a.product.raw, a.k);
  MatMulKernel kernel;
  kernel.configure(left, right, nullptr, output, info);
  a.product.choose(kernel, info.export_rhs_to_chip);
  trial.finish(kernel, output, on_host("MatMul", {lhs, rhs}), as_text(kernel.descriptor()), json);
}

struct ConvArguments {
  KernelArguments common;
  ProductArguments product;
  std::string input;
  int64_t filters = 0;
  std::string kernel = "1";
  std::string stride = "1";
  std::string dilation = "1";
  std::string pad = "0";
  int64_t groups = 1;
  DirectConvComputeKernelInfo info;
};

/// `count` numbers, where fewer repeat.
Shape repeated(const std::string& word, const std::string& option, size_t count, int64_t least = 1) {
  Shape numbers = parse_shape(word, option, least);
  const size_t given = numbers.size();
  require_usage(count % given == 0, "{} takes 1 or {} numbers, not '{}'", option, count, word);
  while (numbers.size() < count) numbers.push_back(numbers[numbers.size() - given]);
  return numbers;
}

void run_conv(const ConvArguments& a, bool json) {
  Shape image = parse_shape(a.input, "--input");
  if (image.size() == 3) image.insert(image.begin(), 1);
  require_usage(image.size() == 4, "--input takes HxWxC or NxHxWxC, not '{}'", a.input);
  require_usage(
      a.filters >= 1 && a.groups >= 1 && image[3] % a.groups == 0,
      "--filters and --groups take numbers of at least 1, and the groups must divide the {} channels",
      image[3]);
  const Shape taps = repeated(a.kernel, "--kernel", 2);
  const Shape stride = repeated(a.stride, "--stride", 2);
  const Shape dilation = repeated(a.dilation, "--dilation", 2);
  const Shape pad = repeated(a.pad, "--pad", 4, 0);
  DirectConvComputeKernelInfo info = a.info;
  info.m0 = a.product.m0.value_or(1);
  info.n0 = a.product.n0.value_or(1);
  info.k0 = a.product.k0.value_or(1);

  KernelTrial trial(a.common);
  const Tensor input = trial.random_levels(image);
  const Tensor weights = trial.random_levels({a.filters, taps[0], taps[1], image[3] / a.groups});
  QueueTensor& output = trial.sums(a.product.raw, weights.size() / a.filters);
  DirectConvKernel kernel;
  kernel.configure(
      trial.operand(input, false), trial.operand(weights, true), nullptr, output,
      {stride[0], stride[1], dilation[0], dilation[1], {pad[0], pad[3], pad[2], pad[1]}, a.groups}, info);
  a.product.choose(kernel, a.info != DirectConvComputeKernelInfo{});
  const Tensor expected =
      on_host("Conv", {host::transpose(input, {0, 3, 1, 2}), host::transpose(weights, {0, 3, 1, 2})},
              {{"strides", stride}, {"dilations", dilation}, {"pads", pad}, {"group", a.groups}});
  trial.finish(kernel, output, host::transpose(expected, {0, 2, 3, 1}), as_text(kernel.descriptor()), json);
}

struct FloorArguments {
  KernelArguments common;
  std::string shape;
  std::string type = "float32";
  bool in_place = false;
};

void run_floor(const FloorArguments& a, bool json) {
  constexpr float kStep = 0.125F;
  const bool quantised = a.type == "quantised";
  require_usage(quantised || a.type == "float32" || a.type == "float16",
                "--type takes float32, float16 or quantised, not '{}'", a.type);
  KernelTrial trial(a.common);
  Tensor input = trial.random_levels(parse_shape(a.shape, "--shape"));
  Tensor reals = input.cast(DType::Float32);
  for (float& real : reals.mutable_values<float>()) {
    real = quantised ? real * kStep : std::ldexp(real, static_cast<int>(trial.random()() % 16) - 10);
  }
  if (!quantised) input = reals.cast(dtype_named(a.type));

  QueueTensor& source = trial.input(input);
  if (quantised) source.info.quantization = {{kStep}};
  QueueTensor& output = a.in_place ? source : trial.queue().tensor();
  FloorKernel kernel;
  kernel.configure(source, output);
  trial.finish(kernel, output, on_host("Floor", {reals}), "", json);
}

}  // namespace

void add_matmul_kernel(const Command& parent) {
  const auto a = std::make_shared<MatMulArguments>();
  const Command command = parent.subcommand(
      "matmul", "Multiply an M x K matrix by a K x N one",
      {"systile kernel matmul --m 64 --n 64 --k 256",
       "systile kernel matmul --m 64 --n 64 --k 256 --m0 32 --n0 2 --k0 16 --export-rhs-to-chip",
       "systile kernel matmul --m 32 --n 32 --k 16 --lhs-batch 4 --rhs-batch 4 --computed-rhs --adj-rhs"});
  command.add({{"--m", &a->m, "N", "Rows of the output", true},
               {"--n", &a->n, "N", "Columns of the output", true},
               {"--k", &a->k, "N", "The inner dimension", true},
               {"--lhs-batch", &a->lhs_batch, "2x3", "Batch dimensions, which broadcast"},
               {"--rhs-batch", &a->rhs_batch, "2x3", "Likewise"},
               {"--constant-lhs", &a->constant_lhs, "", "Make lhs a constant instead of an input"},
               {"--computed-rhs", &a->computed_rhs, "", "Make rhs an input instead of a constant"}});
  a->common.add_to(command);
  a->product.add_to(command);
  command.add({{"--adj-lhs", &a->info.adj_lhs, "", "lhs is stored transposed"},
               {"--adj-rhs", &a->info.adj_rhs, "", "rhs is stored transposed"},
               {"--export-rhs-to-chip", &a->info.export_rhs_to_chip, "", "Keep all of rhs on chip"}},
              "Descriptor");
  command.on_run([a](bool json) { run_matmul(*a, json); });
}

void add_conv_kernel(const Command& parent) {
  const auto a = std::make_shared<ConvArguments>();
  const Command command = parent.subcommand(
      "conv", "Convolve an image with constant weights",
      {"systile kernel conv --input 224x224x3 --filters 64 --kernel 7 --stride 2 --pad 3 --arch kv260",
       "systile kernel conv --input 14x14x32 --filters 32 --groups 32 --kernel 3 --pad 1",
       "systile kernel conv --input 8x8x16 --filters 16 --kernel 3 --m0 36 --k0 9 --export-weights-to-chip"});
  command.add({{"--input", &a->input, "[Nx]HxWxC", "The input's shape", true},
               {"--filters", &a->filters, "N", "Output channels", true},
               {"--kernel", &a->kernel, "H[xW]", "Default: 1"},
               {"--stride", &a->stride, "Y[xX]", "Default: 1"},
               {"--dilation", &a->dilation, "Y[xX]", "Default: 1"},
               {"--pad", &a->pad, "T[,L[,B,R]]", "Top, left, bottom and right (default: 0)"},
               {"--groups", &a->groups, "N", "Default: 1"}});
  a->common.add_to(command);
  a->product.add_to(command);
  command.add(
      {{"--export-weights-to-chip", &a->info.export_weights_to_chip, "", "Keep all the weights on chip"},
       {"--export-input-to-chip", &a->info.export_input_to_chip, "", "Keep all the input on chip"},
       {"--export-output-to-chip", &a->info.export_output_to_chip, "", "Keep all the output on chip"}},
      "Descriptor");
  command.on_run([a](bool json) { run_conv(*a, json); });
}

void add_floor_kernel(const Command& parent) {
  const auto a = std::make_shared<FloorArguments>();
  const Command command =
      parent.subcommand("floor", "Round each value down",
                        {"systile kernel floor --shape 64x1024",
                         "systile kernel floor --shape 4x8x100 --type quantised --in-place"});
  command.add({{"--shape", &a->shape, "AxBxCxD", "1 to 4 dimensions", true},
               {"--type", &a->type, "TYPE", "float32 (default), float16 or quantised"},
               {"--in-place", &a->in_place, "", "Overwrite the input"}});
  a->common.add_to(command);
  command.on_run([a](bool json) { run_floor(*a, json); });
}

}  // namespace systile::cli
