#pragma once

#include <systile/session/session.h>

#include <set>

#include "cpu_session.h"
#include "environment.h"

namespace systile::provider {

/// The nodes that ONNX Runtime fuses into one, and a Systile session that runs them.
class Part {
 public:
  /// Compiles for each shape that it meets. `cpu_model` is for the calls that Systile cannot take.
  Part(ModelBytes model, const SessionOptions& options, std::string cpu_model, Environment& environment);
  /// Without a `cpu_model`, such a call is an error.
  Part(std::shared_ptr<const Program> program, std::string cpu_model, Environment& environment);

  /// Null unless it was made from one.
  const std::shared_ptr<const Program>& program() const { return program_; }
  /// Compiles if need be. Throws Error if no program suits these inputs.
  std::shared_ptr<const Program> program_for(const Values& inputs);
  /// Adds the outputs to `values`, from `ref` and with no check of the ranges.
  void rehearse(Values& values);

  /// Notes the initialisers that a caller may override, since the program has their first values built in.
  void keep_defaults(const std::vector<Ort::ConstNode>& nodes);
  /// Learns the order of the ends from the node that stands for this part.
  void connect(Ort::ConstNode fused);
  /// Any thread may call this.
  void compute(Ort::KernelContext context);

 private:
  /// Throws Error for other shapes than the declared ones, which the session would take for stacked samples.
  Samples samples_of(const Values& inputs);
  /// Warns, or throws Error if there is no `cpu_model`.
  void give_up(const std::string& reason) const;
  /// None if the call is left to ONNX Runtime.
  std::optional<Samples> accept(const Values& inputs);
  void run(Values& values);

  Environment& environment_;
  std::shared_ptr<const Program> program_;
  Session session_;
  std::vector<Declaration> declared_ = session_.inputs();
  Values defaults_;
  Names inputs_;
  Names outputs_;

  std::string cpu_model_;
  std::optional<CpuSession> cpu_;
  /// So that the compiler does not fail again on every call.
  std::set<std::vector<Shape>> refused_;
  bool was_overridden_ = false;
};

}  // namespace systile::provider
