#pragma once

// The core counts saturated values, but cannot say where they were, nor how large. The interpreter gives the
// same bits, so it runs the sample again and measures that.

#include <systile/isa/device.h>

#include "range_checks.h"
#include "steps.h"

namespace systile::driver {

class Examiner {
 public:
  struct Result {
    /// By the index of the layer.
    std::map<int32_t, Clipping> layers;
    /// The program's outputs and its next state among them.
    std::map<std::string, Tensor> values;
  };

  /// The checks, the steps and the states must outlive it.
  Examiner(const RangeChecks& checks, const std::vector<Step>& steps, const std::vector<StateSpec>& states,
           std::span<const std::byte> constants, int64_t variables_bytes);
  Examiner(const Examiner&) = delete;
  Examiner& operator=(const Examiner&) = delete;

  /// `inputs` include the state. If it `mirrors`, the outputs move about as far again as saturation had moved
  /// them.
  Result examine(std::map<std::string, Tensor> inputs, bool mirrors);

 private:
  Tensor value_for(const Binding& binding, const Tensor& value) const;
  void run(const Step& step, std::map<std::string, Tensor>& values);

  const RangeChecks& checks_;
  const std::vector<Step>& steps_;
  const std::vector<StateSpec>& states_;
  Examination examination_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Buffer> constants_;
  std::unique_ptr<Buffer> variables_;
};

}  // namespace systile::driver
