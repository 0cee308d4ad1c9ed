// Memory by whole pages.
#pragma once

#include <cstddef>
#include <memory>

namespace skiff::platform {

/// Zeros that take memory only once they are touched. Null if the system has no room.
std::shared_ptr<std::byte> map_pages(size_t bytes);

// The rest are hints, which a system may pass over.

void prefer_huge_pages(void* block, size_t bytes);
/// Takes that back for the pages that have not been touched.
void prefer_small_pages(void* block, size_t bytes);
/// Backs a fresh block that is about to be filled, which takes half the time of faulting its pages
/// in one by one.
void prefault(void* block, size_t bytes);
/// Gives back the pages that lie wholly within a block, and loses their content.
void discard(void* block, size_t bytes);

}  // namespace skiff::platform
