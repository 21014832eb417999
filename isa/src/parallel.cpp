#include <sched.h>
#include <systile/isa/parallel.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace systile {
namespace {

thread_local bool inside_body = false;

int64_t usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace

void parallel_for(int64_t count, const std::function<void(int64_t)>& body) {
  if (inside_body || count <= 1) {
    for (int64_t index = 0; index < count; ++index) body(index);
    return;
  }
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

  const int64_t extra_threads = std::min(count, usable_cores()) - 1;
  std::vector<std::thread> threads;
  threads.reserve(extra_threads);
  try {
    while (std::ssize(threads) < extra_threads) threads.emplace_back(work);
  } catch (const std::system_error&) {
    // The system has no more threads to give; those that started do all the work.
  }
  work();
  for (std::thread& thread : threads) thread.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace systile
