#pragma once

// Whatever a model does to attention's scores, as one mask to add to them.

#include "simplify/composer.h"

namespace systile {

/// What one node does to the scores.
struct MaskStep {
  enum class Kind : uint8_t { Scale, Add, Subtract, KeepWhere, HideWhere };

  Kind kind = Kind::Scale;
  /// What is added or subtracted, or the condition.
  std::string operand;
  /// The factor, or what a hidden score becomes.
  double number = 1;
  /// Of the scores at this node, and whether their last axis is then the queries'.
  Shape shape;
  bool is_swapped = false;

  auto operator<=>(const MaskStep&) const = default;
};

/// Whether adding their numbers to hidden scores gives the same shares as putting them in the scores' place.
bool can_be_added(Editor& editor, const std::vector<MaskStep>& steps);

/// Lives for one sweep, so that layers with the same mask share its nodes.
class MaskMaker {
 public:
  /// `steps` are in the order in which they run, and `scores` is batch x heads x queries x keys. The mask has
  /// an extent of 1 wherever it only repeats. It is "" if it would be all zeros.
  std::string make(Editor& editor, const Node& origin, const std::vector<MaskStep>& steps,
                   const Shape& scores);

 private:
  std::string narrowed(Editor& editor, const Node& origin, const std::string& name, int depth);
  std::string spread(Editor& editor, const Node& origin, const std::string& name, const Shape& shape,
                     const Shape& seen_as, int depth);

  std::map<std::pair<std::vector<MaskStep>, Shape>, std::string> masks_;
  Renaming narrowed_;
};

}  // namespace systile
