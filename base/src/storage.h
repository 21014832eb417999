#pragma once

#include <cstddef>
#include <memory>

namespace systile {

/// Bytes for a tensor, holding anything. Large blocks are used again: the system would take their pages
/// back, and faulting them in costs more than most operators do.
std::shared_ptr<std::byte> allocate_storage(size_t bytes);

}  // namespace systile
