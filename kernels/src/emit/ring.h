#pragma once

#include <systile/isa/error.h>
#include <systile/isa/integers.h>

namespace systile::kernels {

/// Hands out a memory in a circle, so that each block is overwritten as late as it can be. The instruction
/// queue makes the new block's writer wait for the old one's readers.
class Ring {
 public:
  explicit Ring(Interval region = {}) : region_(region), next_(region.begin) {}

  /// Carries on from the last block if it can, since the operation before may still be reading that.
  void move_to(Interval region) {
    region_ = region;
    if (next_ < region.begin) next_ = region.begin;
  }

  int64_t take(int64_t size) {
    ensure(size <= region_.size(), "a block is larger than its ring");
    if (next_ + size > region_.end) next_ = region_.begin;
    next_ += size;
    return next_ - size;
  }

 private:
  Interval region_;
  int64_t next_;
};

}  // namespace systile::kernels
