#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace systile::driver {

/// Jobs with numbers from 0, which end in that order.
class Turns {
 public:
  /// Until all the jobs before this one have ended.
  void wait_for(int64_t job) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return ended_ >= job; });
  }

  void end(int64_t job) {
    wait_for(job);
    const std::lock_guard lock(mutex_);
    ++ended_;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t ended_ = 0;
};

}  // namespace systile::driver
