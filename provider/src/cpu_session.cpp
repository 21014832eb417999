#include "cpu_session.h"

#include <onnxruntime_session_options_config_keys.h>

#include <algorithm>

namespace systile::provider {

CpuSession::CpuSession(const std::string& model) {
  Ort::SessionOptions options;
  // The higher levels have integer kernels that saturate on some processors.
  options.SetGraphOptimizationLevel(ORT_ENABLE_BASIC);
  // Its errors are reported by whoever catches them.
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  options.AddConfigEntry(kOrtSessionOptionsConfigAllowIntraOpSpinning, "0");
  // There is one Env in a process, and the application's session keeps it alive.
  session_ = Ort::Session(Ort::Env(), model.data(), model.size(), options);
  inputs_ = session_.GetInputNames();
  std::ranges::move(session_.GetOverridableInitializerNames(), std::back_inserter(inputs_));
  outputs_ = session_.GetOutputNames();
}

void CpuSession::run(Values& values) {
  std::vector<const char*> input_names;
  std::vector<Ort::Value> inputs;
  for (const std::string& name : inputs_) {
    if (!values.contains(name)) continue;
    input_names.push_back(name.c_str());
    inputs.push_back(view_of(values.at(name)));
  }
  std::vector<const char*> output_names;
  for (const std::string& name : outputs_) output_names.push_back(name.c_str());
  const std::vector<Ort::Value> outputs =
      session_.Run(Ort::RunOptions(), input_names.data(), inputs.data(), inputs.size(), output_names.data(),
                   output_names.size());
  for (size_t index = 0; index < outputs.size(); ++index)
    values[outputs_[index]] = copy_of(outputs[index].GetConst());
}

}  // namespace systile::provider
