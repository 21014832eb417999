#pragma once

#include <cstdint>
#include <functional>

namespace systile {

/// Calls `body` once for each index below `count`, on all the cores that the process may use. A call from
/// inside a body runs serially. If bodies throw, the rest are skipped and the lowest index's exception is
/// rethrown. The threads are shared, so a body must not wait for another. It works in a forked process too.
void parallel_for(int64_t count, const std::function<void(int64_t)>& body);

/// The same for stretches that cover the indices, of which each costs about as much as adding `cost` pairs of
/// numbers. Work that is too small to share is one stretch, on this thread.
void parallel_stretches(int64_t count, int64_t cost,
                        const std::function<void(int64_t begin, int64_t end)>& body);

/// The same with at most one stretch for each core. From one call to the next, a thread then tends to keep
/// its share of the indices, and their data stays in its cache.
void parallel_shares(int64_t count, int64_t cost,
                     const std::function<void(int64_t begin, int64_t end)>& body);

}  // namespace systile
