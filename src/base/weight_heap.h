// Where tensors lie while a model loads. Loading copies each weight from its file, and may then
// scale, widen or pack it and drop the copy before. From the C library's heap, most of that time
// would go to page faults. On a virtual EPYC, a fresh MiB takes 0.5 to 0.9 ms in small pages and
// 0.1 ms in huge ones, and one that a dropped weight has left behind takes nothing.
//
// But a hypervisor may have taken the free huge pages back, and a MiB of them then takes 1.4 ms. So
// the heap times them, and goes on with small pages if they are slow.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace skiff {

/// While one lives, allocate() takes this thread's large blocks from huge pages, and uses again
/// those that the thread frees. Blocks outlive it, and then give their own pages back.
class WeightHeap {
 public:
  /// Within another, it does nothing.
  WeightHeap();
  WeightHeap(const WeightHeap&) = delete;
  WeightHeap& operator=(const WeightHeap&) = delete;
  ~WeightHeap();

  /// Null if the thread has none.
  static WeightHeap* in_force();
  /// Null for a block that is better left to the C library. Blocks are as aligned as their sizes.
  std::shared_ptr<std::byte> allocate(int64_t bytes);
  bool is_on_huge_pages() const { return spare_seconds_ >= 0; }
  /// Returns the pages of the freed blocks to the system.
  void discard_idle();

 private:
  struct Range {
    std::shared_ptr<std::byte> slab;
    int64_t offset = 0;
    int64_t bytes = 0;

    Range take_front(int64_t count);
    /// Returns its pages to the system, and leaves it empty.
    void discard();
  };

  Range take(int64_t bytes);
  Range take_fresh(int64_t bytes);
  void keep_idle(Range range);

  /// So few that a scan is quick. Neighbours are joined, and the smallest makes way.
  std::array<Range, 32> idle_;
  Range fresh_;  // the rest of the last slab
  int64_t asked_ = 0;
  double spare_seconds_ = 1e-3;  // by which huge pages have been quicker than small ones
};

}  // namespace skiff
