#include "storage.h"

#include <algorithm>
#include <mutex>
#include <vector>

namespace systile {
namespace {

constexpr size_t kLeastRecycled = size_t{1} << 17;
/// AddressSanitizer sees a stale pointer only into memory that was really freed.
constexpr size_t kMostSpareBytes = SYSTILE_ADDRESS_SANITIZER ? 0 : size_t{1} << 26;

struct Block {
  std::byte* bytes;
  size_t size;
};

/// Nothing waits for its lock, which a thread may have held when the process forked.
class Spares {
 public:
  Spares() { blocks_.reserve(kMostSpareBytes / kLeastRecycled); }

  /// The latest that fits, which is the likeliest to be in the cache.
  Block take(size_t size) {
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
      const auto fits = [&](const Block& block) {
        return block.size >= size && block.size <= size + size / 4;
      };
      if (const auto found = std::find_if(blocks_.rbegin(), blocks_.rend(), fits); found != blocks_.rend()) {
        const Block block = *found;
        blocks_.erase(std::next(found).base());
        total_ -= block.size;
        return block;
      }
    }
    return {new std::byte[size], size};
  }

  void give(const Block& block) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || block.size > kMostSpareBytes) return delete[] block.bytes;
    for (total_ += block.size; total_ > kMostSpareBytes; blocks_.erase(blocks_.begin())) {
      total_ -= blocks_.front().size;
      delete[] blocks_.front().bytes;
    }
    blocks_.push_back(block);
  }

 private:
  std::mutex mutex_;
  /// The oldest first.
  std::vector<Block> blocks_;
  size_t total_ = 0;
};

}  // namespace

std::shared_ptr<std::byte> allocate_storage(size_t bytes) {
  if (bytes < kLeastRecycled) return {new std::byte[bytes], std::default_delete<std::byte[]>()};
  // Never destroyed, since a static tensor may outlive it.
  static auto* const spares = new Spares;
  const Block block = spares->take(bytes);
  return {block.bytes, [block](std::byte* /*bytes*/) { spares->give(block); }};
}

}  // namespace systile
