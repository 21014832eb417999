#include "provider.h"

#include <algorithm>

#include "context.h"

namespace systile::provider {
namespace {

struct Kernel : OrtNodeComputeInfo {
  explicit Kernel(std::unique_ptr<Part> given) : OrtNodeComputeInfo{}, part(std::move(given)) {
    ort_version_supported = kOldestApi;
    CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) -> OrtStatus* {
      *state = static_cast<Kernel*>(self)->part.get();
      return nullptr;
    };
    Compute = [](OrtNodeComputeInfo*, void* state, OrtKernelContext* context) {
      return guarded([&] { static_cast<Part*>(state)->compute(Ort::KernelContext(context)); });
    };
    ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  }

  std::unique_ptr<Part> part;
};

void fuse(const std::vector<Ort::ConstNode>& nodes, OrtEpGraphSupportInfo& support) {
  const std::vector<const OrtNode*> pointers(nodes.begin(), nodes.end());
  OrtNodeFusionOptions options{};
  options.ort_version_supported = kOldestApi;
  options.drop_constant_initializers = true;
  Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(&support, pointers.data(),
                                                                      pointers.size(), &options));
}

}  // namespace

Provider::Provider(const OrtSessionOptions& options, const OrtLogger& logger) : OrtEp{} {
  ort_version_supported = kOldestApi;
  GetName = [](const OrtEp*) noexcept -> const char* { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), *support); });
  };
  Compile = [](OrtEp* self, const OrtGraph**, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** kernels, OrtNode** contexts) noexcept {
    return guarded([&] {
      for (size_t index = 0; index < count; ++index)
        static_cast<Provider*>(self)->compile(Ort::ConstNode(fused[index]), kernels[index], contexts + index);
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** kernels, size_t count) noexcept {
    for (size_t index = 0; index < count; ++index) delete static_cast<Kernel*>(kernels[index]);
  };
  try {
    environment_.emplace(options, logger);
  } catch (const std::exception&) {
    failure_ = std::current_exception();
  }
}

void Provider::claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo& support) {
  // The bodies of branches and loops stay with their nodes.
  if (graph.GetParentNode() != nullptr) return;
  // ONNX Runtime may ask again, after it has inlined functions, and compiles only the latest answer.
  claims_.clear();
  std::vector<Claim> claims;
  try {
    if (!failure_) claims = claim_contexts(graph, *environment_);
    if (!failure_ && claims.empty()) claims = claim_nodes(graph, *environment_);
    for (const Claim& claim : claims) claim.part->keep_defaults(claim.nodes);
  } catch (const std::exception&) {
    failure_ = std::current_exception();
  }
  if (failure_) {
    const std::vector<Ort::ConstNode> nodes = graph.GetNodes();
    const auto free = std::ranges::find_if_not(nodes, is_assigned);
    if (free == nodes.end()) std::rethrow_exception(failure_);
    return fuse({*free}, support);
  }
  for (Claim& claim : claims) {
    fuse(claim.nodes, support);
    const auto shared = std::make_shared<Claim>(std::move(claim));
    for (const Ort::ConstNode& node : shared->nodes) {
      for (const std::string& name : names_of(node.GetOutputs())) claims_[name] = shared;
    }
  }
}

void Provider::compile(Ort::ConstNode fused, OrtNodeComputeInfo*& kernel, OrtNode** context) {
  if (failure_) std::rethrow_exception(failure_);
  Claim& claim = *claims_.at(names_of(fused.GetOutputs()).at(0));
  claim.part->connect(fused);
  if (environment_->options().writes_context) {
    // The computer that compiles need not have the device.
    *context = context_node(fused, *claim.part->program()).release();
  } else {
    environment_->device(claim.architecture);
  }
  kernel = new Kernel(std::move(claim.part));
}

}  // namespace systile::provider
