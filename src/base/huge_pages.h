// A mapping that the system can back with huge pages, for the allocators that share them out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace skiff {

/// The size on most systems that have them.
inline constexpr int64_t kHugePage = int64_t{2} << 20;

/// Starts at a huge page, and ends with a whole one. Throws Error when there is no memory.
std::shared_ptr<std::byte> map_huge_pages(int64_t bytes);

}  // namespace skiff
