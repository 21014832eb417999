#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <pthread.h>
#include <systile/base/parallel.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <vector>

#include "deferred_signals.h"

namespace systile {
namespace {

/// Some ten microseconds.
constexpr int64_t kStretchCost = 1 << 16;

thread_local bool inside_body = false;

/// oneTBB's threads do not survive fork(), though the locks that they held do. And ThreadSanitizer cannot see
/// how the uninstrumented library orders them.
std::atomic<bool> pool_is_usable = !SYSTILE_THREAD_SANITIZER;

int64_t usable_cores() {
  static const int64_t cores = [] {
    pthread_atfork(nullptr, nullptr, [] { pool_is_usable = false; });
    return tbb::info::default_concurrency();
  }();
  return cores;
}

void run_in_pool(int64_t threads, const std::function<void()>& work) {
  // While it waits, this thread must not take up a caller's own tasks.
  tbb::this_task_arena::isolate([&] {
    tbb::task_group group;
    try {
      // The pool's threads start here. One that took Ctrl-C would end the process in the middle of a write.
      const DeferredSignals deferred;
      for (int64_t thread = 1; thread < threads; ++thread) group.run(work);
    } catch (const std::runtime_error&) {
      // The system has no more threads to give; those that it has do all the work.
      pool_is_usable = false;
    }
    work();
    group.wait();
  });
}

void run_in_new_threads(int64_t threads, const std::function<void()>& work) {
  std::vector<std::future<void>> others(threads - 1);
  for (std::future<void>& other : others) other = std::async(work);
  work();
}

}  // namespace

void parallel_for(int64_t count, const std::function<void(int64_t)>& body) {
  if (inside_body || count <= 1) {
    for (int64_t index = 0; index < count; ++index) body(index);
    return;
  }
  // Indices are handed out in order, so that none below a failure is skipped.
  std::atomic<int64_t> next = 0;
  std::mutex failure_mutex;
  std::exception_ptr failure;
  int64_t failed_index = count;
  const auto work = [&] {
    inside_body = true;
    for (int64_t index = next++; index < count; index = next++) {
      try {
        body(index);
      } catch (...) {
        next = count;
        const std::lock_guard lock(failure_mutex);
        if (index < failed_index) failure = std::current_exception();
        failed_index = std::min(failed_index, index);
      }
    }
    inside_body = false;
  };
  const int64_t threads = std::min(count, usable_cores());
  pool_is_usable ? run_in_pool(threads, work) : run_in_new_threads(threads, work);
  if (failure) std::rethrow_exception(failure);
}

void parallel_stretches(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& body) {
  const int64_t length = std::max<int64_t>(kStretchCost / std::max<int64_t>(cost, 1), 1);
  const int64_t stretches = std::max(count / length, std::min<int64_t>(count, 1));
  parallel_for(stretches, [&](int64_t i) { body(i * length, i + 1 < stretches ? (i + 1) * length : count); });
}

void parallel_shares(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& body) {
  const int64_t shares = std::min({count, usable_cores(), std::max<int64_t>(count * cost / kStretchCost, 1)});
  parallel_for(shares, [&](int64_t i) { body(count * i / shares, count * (i + 1) / shares); });
}

}  // namespace systile
