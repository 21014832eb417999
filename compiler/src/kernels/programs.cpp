#include <systile/compiler/cost_model.h>
#include <systile/compiler/kernel_programs.h>

#include <cmath>
#include <sstream>

#include "kernels/limits.h"

namespace systile {
namespace {

Products products_of(const MatMulForm& form, Shape lhs, Shape rhs) {
  require(lhs.size() >= 2 && rhs.size() >= 2 && std::min(std::ranges::min(lhs), std::ranges::min(rhs)) > 0,
          "a product takes two matrices, or stacks of them, and these are {} and {}", to_string(lhs),
          to_string(rhs));
  if (form.info.adj_lhs) std::swap(lhs[lhs.size() - 2], lhs.back());
  if (form.info.adj_rhs) std::swap(rhs[rhs.size() - 2], rhs.back());
  // Shapes that do not go together are refused later, with their own reason.
  Shape shape(std::max(lhs.size(), rhs.size()), 1);
  for (const Shape* operand : {&lhs, &rhs}) {
    std::transform(operand->rbegin(), operand->rend(), shape.rbegin(), shape.rbegin(),
                   [](int64_t extent, int64_t other) { return std::max(extent, other); });
  }
  shape[shape.size() - 2] = lhs[lhs.size() - 2];
  const int64_t outputs = shape.back() = rhs.back();
  require_few_values({lhs, rhs, shape});
  // The matrices of lhs that share one of rhs are a single operation.
  const int64_t operations = element_count(rhs) / (rhs[rhs.size() - 2] * outputs);
  return {operations, 1, element_count(shape) / (operations * outputs), lhs.back(), outputs};
}

Products products_of(const ConvForm& form, const Shape& image, const Shape& weights) {
  const ConvolutionInfo& c = form.convolution;
  require(image.size() == 4 && weights.size() == 4 &&
              std::min(std::ranges::min(image), std::ranges::min(weights)) > 0,
          "a convolution takes an input of N x H x W x C and weights of filters x H x W x channels, not {} "
          "and {}",
          to_string(image), to_string(weights));
  const Shape steps{c.stride_y, c.stride_x, c.dilation_y, c.dilation_x, c.groups};
  const Shape pads{c.padding.top, c.padding.right, c.padding.bottom, c.padding.left};
  require(std::ranges::min(steps) >= 1 && std::ranges::min(pads) >= 0 &&
              std::max(std::ranges::max(steps), std::ranges::max(pads)) <= INT32_MAX,
          "strides, dilations and groups must be from 1, and padding from 0, to {}", INT32_MAX);
  require_few_values({image, weights});
  // A kernel that reaches too far is refused later, with its own reason.
  const auto extent = [&](size_t axis, int64_t padding, int64_t dilation, int64_t stride) {
    return std::max<int64_t>(image[axis] + padding - (weights[axis] - 1) * dilation - 1, 0) / stride + 1;
  };
  const int64_t height = extent(1, c.padding.top + c.padding.bottom, c.dilation_y, c.stride_y);
  const int64_t width = extent(2, c.padding.left + c.padding.right, c.dilation_x, c.stride_x);
  require_few_values({image, weights, {image[0], height, width, weights[0]}});
  return {.operations = image[0],
          .groups = c.groups,
          .pixels = height * width,
          .depth = element_count(weights) / weights[0],
          .outputs = ceil_div(weights[0], c.groups),
          .is_depthwise = c.groups > 1 && c.groups == weights[0] && weights[3] == 1 && form.product.scale};
}

template <typename Form>
void require_little_work(const Products& products, const Form& form, const Architecture& architecture) {
  const kernels::Tiling given{form.info.m0, form.info.n0, form.info.k0};
  require_little_work(products, form.product.has_tiling ? std::optional(given) : std::nullopt, architecture);
}

class ProgramBuilder {
 public:
  explicit ProgramBuilder(const Architecture& architecture) : queue_(architecture) {}

  Tensor levels(const Tensor& values, std::string_view name) const {
    const Architecture& a = queue_.architecture();
    if (values.type() == a.element_type()) return values;
    const Tensor reals = values.cast(DType::Float64);
    for (const double value : reals.values<double>()) {
      require(value == std::floor(value) && value >= a.element_min() && value <= a.element_max(),
              "{} holds {}, and {} takes whole numbers from {} to {}; quantise it first", name, value, a.name,
              a.element_min(), a.element_max());
    }
    return reals.cast(a.element_type());
  }

  QueueTensor& input(const Tensor& values) {
    inputs_.push_back(values);
    return queue_.input(fmt::format("input{}", inputs_.size()), {values.type(), values.shape()});
  }
  const QueueTensor& operand(const Tensor& values, std::string_view name, bool constant) {
    return constant ? queue_.constant(levels(values, name)) : input(levels(values, name));
  }
  QueueTensor& output(const std::optional<float>& scale = {}) {
    return scale ? queue_.tensor({.quantization = {{*scale}}}) : queue_.tensor();
  }

  template <typename ProductKernel>
  KernelProgram finish_product(ProductKernel& kernel, const QueueTensor& output, const ProductForm& form,
                               const Products& products) {
    if (!form.has_tiling) {
      kernel.use_heuristic();
      // A wide stride or dilation leaves room for smaller tiles than the shapes alone suggest.
      const auto usual = kernel.descriptor();
      require_little_work(products, std::optional(kernels::Tiling{usual.m0, usual.n0, usual.k0}),
                          queue_.architecture());
      if (form.tune) kernel.tune(estimate_cycles);
    }
    std::ostringstream descriptor;
    descriptor << kernel.descriptor();
    return finish(kernel, output, descriptor.str());
  }

  KernelProgram finish(const Kernel& kernel, const QueueTensor& output, std::string descriptor) {
    kernel.run(kernel.window(), queue_);
    queue_.output("output", output);
    Program program = queue_.finish();
    const auto& segment = std::get<AcceleratorSegment>(program.segments.front());
    program.stats.cycles = estimate_timeline(isa::decode(segment.code), program.architecture).cycles;
    program.stats.macs = kernel.macs();
    return {std::move(program), std::move(inputs_), kernel.config_id(), std::move(descriptor)};
  }

 private:
  Queue queue_;
  std::vector<Tensor> inputs_;
};

}  // namespace

void require_affordable(const MatMulForm& form, const Shape& lhs, const Shape& rhs,
                        const Architecture& architecture) {
  require_little_work(products_of(form, lhs, rhs), form, architecture);
}

void require_affordable(const ConvForm& form, const Shape& image, const Shape& weights,
                        const Architecture& architecture) {
  require_little_work(products_of(form, image, weights), form, architecture);
}

void require_affordable(const FloorForm& form, const Shape& input, const Architecture& architecture) {
  require_few_values({input, input});
  if (!form.info || element_count(input) == 0) return;
  // As a float, a value takes up to four elements.
  const Products rows{.pixels = ceil_div(4 * element_count(input), architecture.columns)};
  require_little_work(rows, std::optional(kernels::Tiling{form.info->m0, form.info->n0}), architecture);
}

KernelProgram kernel_program(const MatMulForm& form, const Tensor& lhs, const Tensor& rhs,
                             const Architecture& architecture) {
  const Products products = products_of(form, lhs.shape(), rhs.shape());
  require_little_work(products, form, architecture);
  ProgramBuilder builder(architecture);
  const QueueTensor& left = builder.operand(lhs, "lhs", form.constant_lhs);
  const QueueTensor& right = builder.operand(rhs, "rhs", !form.computed_rhs);
  QueueTensor& output = builder.output(form.product.scale);
  MatMulKernel kernel;
  kernel.configure(left, right, nullptr, output, form.info);
  return builder.finish_product(kernel, output, form.product, products);
}

KernelProgram kernel_program(const ConvForm& form, const Tensor& image, const Tensor& weights,
                             const Architecture& architecture) {
  const Products products = products_of(form, image.shape(), weights.shape());
  require_little_work(products, form, architecture);
  ProgramBuilder builder(architecture);
  QueueTensor& output = builder.output(form.product.scale);
  const QueueTensor& input = builder.operand(image, "the input", false);
  DirectConvKernel kernel;
  kernel.configure(input, builder.operand(weights, "the weights' array", true), nullptr, output,
                   form.convolution, form.info);
  return builder.finish_product(kernel, output, form.product, products);
}

KernelProgram kernel_program(const FloorForm& form, const Tensor& input, const Architecture& architecture) {
  require_affordable(form, input.shape(), architecture);
  require(input.type() != DType::Float64,
          "floor takes float32, float16 or integers; convert the float64 input first");
  ProgramBuilder builder(architecture);
  QueueTensor& source = builder.input(is_float(input.type()) ? input : builder.levels(input, "the input"));
  if (!is_float(input.type())) source.info.quantization = {{form.scale}};
  QueueTensor& output = form.in_place ? source : builder.output();
  FloorKernel kernel;
  kernel.configure(source, output, form.info);
  return builder.finish(kernel, output,
                        form.info ? fmt::format("m0={} n0={}", form.info->m0, form.info->n0) : "");
}

}  // namespace systile
