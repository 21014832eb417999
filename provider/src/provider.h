#pragma once

#include "claim.h"

namespace systile::provider {

/// The provider of one ONNX Runtime session.
class Provider : public OrtEp {
 public:
  Provider(const OrtSessionOptions& options, const OrtLogger& logger);

 private:
  void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo& support);
  void compile(Ort::ConstNode fused, OrtNodeComputeInfo*& kernel, OrtNode** context);

  std::optional<Environment> environment_;
  /// ONNX Runtime answers a failure before `compile` by running without the provider, so it waits until then.
  std::exception_ptr failure_;
  /// By the name of each value that the nodes write.
  std::map<std::string, std::shared_ptr<Claim>> claims_;
};

}  // namespace systile::provider
