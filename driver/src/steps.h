#pragma once

#include <systile/host/subgraph.h>
#include <systile/isa/program.h>

#include <set>

namespace systile::driver {

/// An accelerator segment, or one host node with its constants.
struct Step {
  std::variant<AcceleratorSegment, host::Subgraph> work;
  /// The host values that nothing after this step needs.
  std::vector<std::string> dead;
  /// The bytes of the variables that go to the device before a segment, and those that come back after it.
  std::vector<Interval> sent;
  std::vector<Interval> fetched;
  /// The segment's outputs that the host keeps as integers, because it only searches them.
  std::set<std::string> searched;
};

/// Throws Error if the program reads a value that nothing gives.
std::vector<Step> plan_steps(const Program& program);

/// One of the outputs of a step's segment, in the form that the later steps take.
Tensor read_output(const Step& step, const Binding& binding, std::span<const std::byte> variables);

/// The numbers that a value stands for, though it may have been kept as integers.
Tensor reals_of(std::span<const Step> steps, const std::string& name, const Tensor& value);

/// What shows whether saturation has spoiled a sample. These values last to the end of an inference.
std::vector<std::string> watched_values(const Program& program);

/// Throws Error, naming the likely cause, unless the tensors have the types and shapes of `specs`.
void check_inputs(std::span<const TensorSpec> specs, std::span<const Tensor> inputs);

/// Throws Error unless inputs that have passed that check hold the settings' values.
void check_settings(std::span<const Setting> settings, std::span<const TensorSpec> specs,
                    std::span<const Tensor> inputs);

}  // namespace systile::driver
