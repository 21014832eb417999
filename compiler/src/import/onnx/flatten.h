#pragma once

namespace onnx {
class ModelProto;
}

namespace systile {

/// Leaves the model one plain list of nodes: local functions are inlined, and the nodes of both branches of
/// each If come before it (see kInBranch). Throws Error past a limit on depth, nodes or bytes.
void flatten(onnx::ModelProto& model);

}  // namespace systile
