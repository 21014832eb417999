#include "schedule/dataflow.h"

#include <algorithm>
#include <map>

namespace systile::schedule {
namespace {

using kernels::ImageView;
using kernels::Operation;
using kernels::Space;

/// Calls `visit` with each buffer's number in the operation, the output's last.
template <typename Op, typename Visit>
void for_each_buffer(Op& operation, Visit visit) {
  if (auto* matrix = std::get_if<kernels::MatrixOp>(&operation)) {
    if (auto* weights = std::get_if<kernels::ComputedWeights>(&matrix->weights)) visit(weights->buffer);
  }
  kernels::for_each_view(operation, [&](auto& view) { visit(view.buffer); });
}

void append(Dataflow& dataflow, const Operation& operation) {
  for_each_buffer(operation, [&](int32_t buffer) {
    dataflow.buffers.at(buffer).uses.push_back(std::ssize(dataflow.operations));
  });
  ++dataflow.buffers[kernels::output_of(operation).buffer].writers;
  dataflow.operations.push_back(&operation);
}

void keep_in_dram(Buffer& buffer) { buffer.space = buffer.space.value_or(Space::Variables); }

}  // namespace

Dataflow dataflow_of(const Network& network, const Architecture& architecture) {
  Dataflow dataflow{&architecture, {}, {}, architecture.activation_elements(), network.source};
  for (const NetworkBuffer& buffer : network.buffers) {
    dataflow.buffers.push_back({std::max<int64_t>(buffer.elements, 1)});
    if (!buffer.constant.empty()) dataflow.buffers.back().space = Space::Constants;
    if (buffer.persists) keep_in_dram(dataflow.buffers.back());
    dataflow.buffers.back().persists = buffer.persists;
    dataflow.buffers.back().planes = buffer.plane != 0 ? 2 : 1;
  }
  std::vector<int64_t> ends;
  const auto bind = [&](const std::vector<BufferBinding>& bindings) {
    ends.push_back(std::ssize(dataflow.operations));
    for (const BufferBinding& binding : bindings) {
      dataflow.buffers.at(binding.buffer).uses.push_back(ends.back());
      keep_in_dram(dataflow.buffers[binding.buffer]);
    }
    dataflow.operations.push_back(nullptr);
    dataflow.layers.push_back(nullptr);
  };
  for (const Stage& stage : network.stages) {
    const auto* accelerated = std::get_if<AcceleratorStage>(&stage);
    if (accelerated == nullptr) continue;
    bind(accelerated->inputs);
    for (const Layer& layer : accelerated->layers) {
      for (const Operation& operation : layer.operations) {
        append(dataflow, operation);
        dataflow.layers.push_back(&layer);
        if (const auto* weights = computed_weights(operation))
          keep_in_dram(dataflow.buffers[weights->buffer]);
      }
    }
    bind(accelerated->outputs);
  }
  // The chip keeps nothing from one segment to the next.
  for (Buffer& buffer : dataflow.buffers) {
    if (buffer.uses.empty() || *std::ranges::lower_bound(ends, buffer.uses.front()) <= buffer.uses.back())
      keep_in_dram(buffer);
  }
  return dataflow;
}

Excerpt::Excerpt(const Dataflow& whole, Interval positions, std::span<const kernels::Placement> placements,
                 int64_t chip_elements)
    : dataflow_{whole.architecture, {nullptr}} {
  std::map<int32_t, int32_t> numbers;
  std::vector<int32_t> live_out;
  const auto renumber = [&](int32_t& buffer) {
    const auto [number, is_new] = numbers.try_emplace(buffer, numbers.size());
    if (is_new) {
      const Buffer& original = whole.buffers[buffer];
      const Space space = original.is_within(positions) ? Space::Chip : placements[buffer].space;
      Buffer& added = dataflow_.buffers.emplace_back(Buffer{original.elements});
      added.planes = original.planes;
      if (space != Space::Chip) added.space = space;
      if (original.uses.front() < positions.begin) added.uses.push_back(0);
      if (original.uses.back() >= positions.end) live_out.push_back(number->second);
      if (original.uses.front() <= positions.begin && placements[buffer].space == Space::Chip)
        chip_elements -= original.elements;
      placements_.push_back({space});
    }
    buffer = number->second;
  };
  operations_.reserve(positions.size());
  for (int64_t position = positions.begin; position < positions.end; ++position) {
    for_each_buffer(operations_.emplace_back(whole.at(position)), renumber);
    append(dataflow_, operations_.back());
  }
  for (const int32_t buffer : live_out)
    dataflow_.buffers[buffer].uses.push_back(std::ssize(dataflow_.operations));
  dataflow_.operations.push_back(nullptr);
  // A tensor that only passes through takes its room all the same.
  dataflow_.chip_elements = whole.chip_elements - std::max<int64_t>(chip_elements, 0);
  for (const auto& [original, number] : numbers)
    dataflow_.buffers[number].writers = whole.buffers[original].writers;
}

std::string Excerpt::signature() const {
  const kernels::TilingContext context{*dataflow_.architecture, placements_, {0, dataflow_.chip_elements}};
  std::string text = std::to_string(dataflow_.chip_elements);
  for (const Operation& operation : operations_) {
    text += "\n" + kernels::tiling_signature(operation, context);
    std::vector<ImageView> views = kernels::inputs_of(operation);
    views.push_back(kernels::output_of(operation));
    for (const ImageView& view : views)
      text += fmt::format(" {}+{}/{}", view.buffer, view.offset, view.image_pitch);
    if (const auto* weights = computed_weights(operation))
      text += fmt::format(" weights={}", weights->buffer);
    const auto has_same_table = [&](const Operation& other) {
      return std::ranges::equal(table_of(other), table_of(operation));
    };
    text += fmt::format(" table={}", std::ranges::find_if(operations_, has_same_table) - operations_.begin());
  }
  for (const Buffer& buffer : dataflow_.buffers)
    text += fmt::format("\n{} {} {} {} {}", buffer.elements, buffer.space.has_value(), buffer.uses.front(),
                        buffer.uses.back(), buffer.writers);
  return text;
}

const kernels::ComputedWeights* computed_weights(const Operation& operation) {
  const auto* matrix = std::get_if<kernels::MatrixOp>(&operation);
  return matrix == nullptr ? nullptr : std::get_if<kernels::ComputedWeights>(&matrix->weights);
}

std::span<const int16_t> table_of(const Operation& operation) {
  const auto entries = [](const kernels::Epilogue& epilogue) -> std::span<const int16_t> {
    return epilogue.wide && epilogue.table.empty() ? epilogue.wide->table : epilogue.table;
  };
  if (const auto* matrix = std::get_if<kernels::MatrixOp>(&operation)) return entries(matrix->epilogue);
  if (const auto* vector = std::get_if<kernels::VectorOp>(&operation)) return entries(vector->epilogue);
  return {};
}

std::vector<size_t> pointwise_operands(const Operation& operation) {
  if (std::holds_alternative<kernels::AttentionOp>(operation)) return {};
  const std::vector<ImageView> views = kernels::inputs_of(operation);
  const auto* vector = std::get_if<kernels::VectorOp>(&operation);
  const bool is_pointwise = vector != nullptr && vector->geometry == kernels::Geometry{};
  std::vector<size_t> operands;
  for (size_t index = 0; index < views.size(); ++index) {
    if (is_pointwise || views[index].buffer != views.front().buffer) operands.push_back(index);
  }
  return operands;
}

}  // namespace systile::schedule
