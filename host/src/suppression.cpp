#include "suppression.h"

#include <systile/base/vectorized.h>

#include "rows.h"

namespace systile::host {
namespace {

/// The boxes taken so far, a side at a time, so that one is compared with many at once.
class Taken {
 public:
  void add(const Box& box) {
    tops_.push_back(box.top);
    lefts_.push_back(box.left);
    bottoms_.push_back(box.bottom);
    rights_.push_back(box.right);
  }

  bool overlaps(Box box, float most) const {
    const float area = (box.bottom - box.top) * (box.right - box.left);
    int32_t any = 0;
    for (size_t i = 0; i < tops_.size(); ++i) {
      const Box other{tops_[i], lefts_[i], bottoms_[i], rights_[i]};
      const float height = std::min(box.bottom, other.bottom) - std::max(box.top, other.top);
      const float width = std::min(box.right, other.right) - std::max(box.left, other.left);
      const float shared = std::max(height, 0.0F) * std::max(width, 0.0F);
      const float either = area + (other.bottom - other.top) * (other.right - other.left) - shared;
      any |= shared / either > most ? 1 : 0;
    }
    return any != 0;
  }

 private:
  std::vector<float> tops_;
  std::vector<float> lefts_;
  std::vector<float> bottoms_;
  std::vector<float> rights_;
};

}  // namespace

bool comes_before(const Candidate& a, const Candidate& b) {
  return std::pair(rank_of(a.score), b.index) > std::pair(rank_of(b.score), a.index);
}

std::vector<Candidate> candidates_from(std::span<const float> scores, float least) {
  // Few scores pass, so most blocks need only a glance.
  constexpr size_t kBlock = 64;
  std::vector<Candidate> candidates;
  for (size_t first = 0; first < scores.size(); first += kBlock) {
    const std::span<const float> block = scores.subspan(first, std::min(kBlock, scores.size() - first));
    int32_t any = 0;
    for (const float score : block) any |= score >= least ? -1 : 0;
    for (size_t i = 0; any != 0 && i < block.size(); ++i) {
      if (block[i] >= least) candidates.push_back({block[i], static_cast<int64_t>(first + i)});
    }
  }
  return candidates;
}

std::vector<Candidate> suppress(std::vector<Candidate> candidates, const std::function<Box(int64_t)>& box_of,
                                float overlap, int64_t most) {
  const auto comes_after = [](const Candidate& a, const Candidate& b) { return comes_before(b, a); };
  std::ranges::make_heap(candidates, comes_after);
  std::vector<Candidate> kept;
  Taken taken;
  for (; !candidates.empty() && std::ssize(kept) < most; candidates.pop_back()) {
    std::ranges::pop_heap(candidates, comes_after);
    const Box box = box_of(candidates.back().index);
    if (vectorized([&] { return taken.overlaps(box, overlap); })) continue;
    taken.add(box);
    kept.push_back(candidates.back());
  }
  return kept;
}

}  // namespace systile::host
