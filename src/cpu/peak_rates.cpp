#include "cpu/peak_rates.h"

#include <algorithm>

#include "base/clock.h"
#include "base/pages.h"

namespace skiff::cpu {
namespace {

/// `amount` for each thread, divided by the shortest time of work(the thread's part of a block).
template <class Work>
double best_rate(ThreadPool& pool, int64_t floats, int tries, int64_t amount, const Work& work) {
  const int threads = pool.threads();
  const auto block = allocate_pages(kFloatBytes * floats * threads);
  auto* data = reinterpret_cast<float*>(block.get());
  std::fill_n(data, floats * threads, 1.0F);
  double best = 0;
  for (; tries > 0; --tries) {
    const double start = now_seconds();
    pool.run(threads, true, [&](int64_t task, int /*thread*/) { work(data + task * floats); });
    best = std::max(best, static_cast<double>(amount * threads) / (now_seconds() - start));
  }
  return best;
}

}  // namespace

PeakRates measure_peak_rates(const F32Kernels& kernels, const CacheSizes& caches,
                             ThreadPool& pool) {
  const int vectors = kernels.gemm.max_vectors;
  const int64_t columns = int64_t{vectors} * kernels.lanes;
  const int64_t rows = 4L * kernels.gemm.tile_rows[vectors - 1];
  const int64_t depth = std::min<int64_t>(caches.l1 * 3 / 4 / (kFloatBytes * columns), 256);
  constexpr int kRepeats = 256;
  const auto multiply = [&](float* data) {
    // Every row of A is the same one, which leaves L1 to the panel.
    for (int i = 0; i < kRepeats; ++i) {
      kernels.gemm.multiply({data, 0, depth}, {data, columns, depth},
                            {data + depth * columns, columns}, rows, columns);
    }
  };
  const int64_t floats = (int64_t{32} << 20) / pool.threads();
  const auto read = [&](float* data) { kernels.row.reduce_row(Reduction::kSum, data, floats, 1); };
  return {
      best_rate(pool, (depth + rows) * columns, 40, kRepeats * rows * columns * depth, multiply),
      best_rate(pool, floats, 3, kFloatBytes * floats, read)};
}

}  // namespace skiff::cpu
