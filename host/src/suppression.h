#pragma once

// What the detection operators share.

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace systile::host {

struct Box {
  float top = 0;
  float left = 0;
  float bottom = 0;
  float right = 0;
};

struct Candidate {
  float score = 0;
  int64_t index = 0;
};

/// The higher score, or the lower index of a tie.
bool comes_before(const Candidate& a, const Candidate& b);

/// Those with at least that score.
std::vector<Candidate> candidates_from(std::span<const float> scores, float least);

/// Takes up to `most` candidates, the best first, and passes over each whose intersection over union with one
/// that it has taken is above `overlap`.
std::vector<Candidate> suppress(std::vector<Candidate> candidates, const std::function<Box(int64_t)>& box_of,
                                float overlap, int64_t most);

}  // namespace systile::host
