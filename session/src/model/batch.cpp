#include "model/batch.h"

#include <systile/isa/error.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "model/batch_walk.h"

namespace systile::session {
namespace {

/// What a node does to one sample, in terms that do not depend on the batch's size.
struct Step {
  std::string op;
  std::map<std::string, host::Attribute> attributes;
  /// The numbers of the computed inputs, in order of computation; -1 for the others.
  std::vector<int64_t> inputs{};
  std::vector<std::optional<Tensor>> constants{};
  Followed axis{};
  std::vector<Shape> shapes{};

  bool operator==(const Step&) const = default;
};

class Walk {
 public:
  Walk(const Graph& graph, const std::set<std::string>& inputs)
      : graph_(graph), samples_(graph.values.at(*inputs.begin()).shape.at(0)) {
    if (graph.tail) {
      obstacle_ =
          fmt::format("{} selects among all its rows", host::describe(graph.tail->subgraph.nodes.front()));
      return;
    }
    for (const std::string& name : graph.inputs) numbers_.emplace(name, std::ssize(numbers_));
    for (const std::string& name : inputs) axes_[name] = BatchAxis();
    for (const host::Node& node : graph.nodes) {
      if (!visit(node)) {
        obstacle_ = fmt::format("{} may mix values along it", host::describe(node));
        return;
      }
    }
    for (const std::string& name : graph.outputs) {
      const Followed axis = axis_of(name);
      if (axis && axis->axis == 0 && axis->run * samples_ == graph.values.at(name).shape[0]) continue;
      obstacle_ = fmt::format("it is not the first axis of the output '{}'", name);
      return;
    }
  }

  const std::string& obstacle() const { return obstacle_; }
  const std::vector<Step>& steps() const { return steps_; }

 private:
  Followed axis_of(const std::string& name) const {
    const auto found = axes_.find(name);
    return found == axes_.end() ? std::nullopt : Followed(found->second);
  }

  bool has_scales_along(const std::string& name, int64_t axis) const {
    const std::optional<Quantization>& quantization = graph_.values.at(name).quantization;
    return quantization && quantization->scales.size() > 1 && quantization->axis == axis;
  }

  bool visit(const host::Node& node) {
    BatchedNode batched{graph_, node, samples_};
    Step step{node.op, node.attributes};
    for (const std::string& name : node.inputs) {
      batched.axes.push_back(axis_of(name));
      batched.constants.push_back(name.empty() ? std::nullopt : graph_.values.at(name).constant);
      step.inputs.push_back(numbers_.contains(name) ? numbers_.at(name) : -1);
    }
    if (std::any_of(batched.axes.begin(), batched.axes.end(),
                    [](const Followed& axis) { return axis.has_value(); })) {
      step.axis = graph_.values.contains(node.outputs.front()) ? follow(batched) : std::nullopt;
      if (!step.axis) return false;
    }
    for (const std::string& name : node.outputs) {
      if (!graph_.values.contains(name)) continue;
      numbers_.emplace(name, std::ssize(numbers_));
      Shape& shape = step.shapes.emplace_back(graph_.values.at(name).shape);
      if (!step.axis) continue;
      const auto [axis, run] = *step.axis;
      if (axis >= std::ssize(shape) || shape[axis] % (run * samples_) != 0 || has_scales_along(name, axis))
        return false;
      shape[axis] /= samples_;
      axes_[name] = *step.axis;
    }
    step.constants = std::move(batched.constants);
    steps_.push_back(std::move(step));
    return true;
  }

  const Graph& graph_;
  int64_t samples_;
  std::map<std::string, int64_t> numbers_;
  std::map<std::string, BatchAxis> axes_;
  std::vector<Step> steps_;
  std::string obstacle_;
};

}  // namespace

std::optional<Tensor> common_part(const Tensor& tensor, int64_t samples, int64_t run) {
  const std::span<const std::byte> bytes = tensor.bytes();
  const size_t size = run * size_of(tensor.type());
  std::vector<std::byte> part;
  for (size_t start = 0; start < bytes.size(); start += size * samples) {
    const std::span<const std::byte> all = bytes.subspan(start, size * samples);
    if (!std::equal(all.begin() + static_cast<int64_t>(size), all.end(), all.begin())) return std::nullopt;
    part.insert(part.end(), all.begin(), all.begin() + static_cast<int64_t>(size));
  }
  return Tensor(tensor.type(), {tensor.size() / samples}, part);
}

int64_t stride_of(const Shape& shape, int64_t axis) {
  return std::accumulate(shape.begin() + axis + 1, shape.end(), int64_t{1}, std::multiplies());
}

Followed locate(const Shape& shape, int64_t samples, int64_t run) {
  if (run == 0 || element_count(shape) == 0) return std::nullopt;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const int64_t stride = stride_of(shape, axis);
    if (run % stride == 0 && stride * shape[axis] % (run * samples) == 0)
      return BatchAxis{axis, run / stride};
  }
  return std::nullopt;
}

std::optional<std::vector<int64_t>> BatchedNode::integers(size_t input) const {
  if (!has(input)) return std::nullopt;
  const std::optional<Tensor>& constant = graph.values.at(node.inputs[input]).constant;
  if (!constant) return std::nullopt;
  const Tensor wide = constant->cast(DType::Int64);
  return std::vector(wide.values<int64_t>().begin(), wide.values<int64_t>().end());
}

std::string why_no_batch(const Graph& graph, const std::set<std::string>& inputs) {
  return graph.states.empty() ? Walk(graph, inputs).obstacle() : "they are steps of a stream";
}

std::string why_no_batch(const Graph& smaller, const Graph& larger, const std::set<std::string>& inputs) {
  const Walk few(smaller, inputs);
  if (!few.obstacle().empty()) return few.obstacle();
  const Walk more(larger, inputs);
  if (!more.obstacle().empty()) return more.obstacle();
  if (few.steps() == more.steps()) return "";
  const auto differs =
      std::mismatch(few.steps().begin(), few.steps().end(), more.steps().begin(), more.steps().end());
  const size_t node = std::min<size_t>(differs.first - few.steps().begin(), smaller.nodes.size() - 1);
  return smaller.nodes.empty() ? "the graph depends on its extent"
                               : fmt::format("{} depends on its extent", host::describe(smaller.nodes[node]));
}

}  // namespace systile::session
