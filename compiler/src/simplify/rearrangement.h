#pragma once

// Any run of Reshapes, Transposes and Expands as one thing, which can be spelt again with the fewest nodes.

#include "simplify/composer.h"

namespace systile {

/// The elements of one value, which is not empty, in another order and shape, and perhaps repeated.
class Rearrangement {
 public:
  /// Elements that lie evenly in the source. A stride of 0 repeats one.
  struct Run {
    int64_t extent = 1;
    int64_t stride = 0;

    bool operator==(const Run&) const = default;
  };
  using Runs = std::vector<Run>;

  /// The value as it is. The composer must outlive this.
  Rearrangement(const Composer& composer, const std::string& source);

  const std::string& source() const { return source_; }
  const Shape& shape() const { return shape_; }
  /// Outermost first. Two rearrangements of a value have the same order if these are equal.
  const Runs& runs() const { return runs_; }
  /// The runs that make up each axis. Where an axis ends inside a run, and does not divide it, the
  /// rearrangement so far is spelt out and becomes the source.
  std::vector<Runs> axes();

  Rearrangement& reshape(const Shape& shape);
  Rearrangement& transpose(const Integers& permutation);
  Rearrangement& swap_last_axes();
  Rearrangement& broadcast(const Shape& shape);
  /// Does what a Reshape, a Transpose or an Expand does.
  Rearrangement& apply(const Graph& graph, const Node& node);

  /// How many neighbours along the axis are copies of one element.
  int64_t repeats(int64_t axis);
  /// Keeps the first of every `count` such copies.
  Rearrangement& drop_repeats(int64_t axis, int64_t count);

  /// Keeps `count` elements along an axis that is one run. `part` is the source without the others.
  Rearrangement& narrow(int64_t axis, int64_t count, const std::string& part);

  /// Adds the nodes that make it, and returns their result.
  std::string spell() const;

 private:
  void join(const std::vector<Runs>& axes);
  std::optional<std::vector<Runs>> split() const;

  const Composer* composer_;
  std::string source_;
  Shape shape_;
  Runs runs_;
};

/// Whether the node is a Reshape, a Transpose or an Expand.
bool rearranges(const Node& node);

/// The nodes that lead to a value, each through its one computed input.
struct Path {
  std::string source;
  /// In the order in which they run.
  std::vector<const Node*> nodes;
};

/// Goes back for as long as `passes` holds and the model rounds nothing.
Path path_to(Editor& editor, const std::string& name,
             const std::function<bool(const Node&)>& passes = rearranges);

}  // namespace systile
