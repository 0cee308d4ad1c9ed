#include "cpu/attention/flash_attention.h"

#include <cmath>

#include "cpu/gemm/f32_weights.h"
#include "cpu/movement/copy.h"

namespace skiff::cpu {
namespace {

/// At a depth of 64 a packed block of keys and one of values take 128 KB, and stay in L2.
constexpr int64_t kBlockKeys = 256;
/// The queries whose scores for a block are in L1 at one time.
constexpr int64_t kBandRows = 24;
/// The queries of a task. Packing a block costs as much as multiplying about eight by it.
constexpr int64_t kTaskRows = 384;
constexpr int64_t kFewestRowsToPack = 9;
/// The multiply-adds that repay handing a task to another core.
constexpr int64_t kFewestSharedMacs = 40'000;

}  // namespace

FlashAttention::FlashAttention(const op::Attention& attention, const AttentionSizes& sizes,
                               const F32Kernels& kernels, int threads)
    : attention_(attention),
      sizes_(sizes),
      kernels_(&kernels),
      tiling_{sizes.groups, {sizes.heads * sizes.queries}} {
  if (attention.scale == 0) attention_.scale = 1 / std::sqrt(static_cast<float>(sizes.depth));
  tiling_.rows.refine(ceil_div(tiling_.rows.size, kTaskRows));
  const double macs = static_cast<double>(tiling_.rows.size) * static_cast<double>(sizes.keys) *
                      static_cast<double>(sizes.depth + sizes.value_depth);
  if (macs >= kFewestSharedMacs) {
    // Cut until the threads have equal shares, or so many tasks that an odd one hardly counts.
    while (tiling_.tasks() % threads != 0 && tiling_.tasks() < int64_t{3} * threads &&
           tiling_.rows.parts < tiling_.rows.size) {
      ++tiling_.rows.parts;
    }
  }

  const int64_t rows = tiling_.rows.most();
  const int64_t keys = std::clamp<int64_t>(sizes.keys, 1, kBlockKeys);
  packs_ = rows >= kFewestRowsToPack;
  score_stride_ = round_up(keys, kMaxLanes);
  if (score_stride_ == kBlockKeys) score_stride_ += kLineFloats;  // so rows use all sets of L1
  key_panel_ = cheapest_panel_width(kernels.gemm, kernels.lanes, keys);
  value_panel_ = cheapest_panel_width(kernels.gemm, kernels.lanes, sizes.value_depth);

  const auto after = [](int64_t start, int64_t count, int64_t each) {
    return checked_add(start, round_up(checked_mul(count, each), kLineFloats));
  };
  parts_.sums = after(0, rows, sizes.depth);
  parts_.softmaxes = after(parts_.sums, rows, sizes.value_depth);
  parts_.scores = after(parts_.softmaxes, rows, sizeof(RunningSoftmax) / sizeof(float));
  parts_.keys = after(parts_.scores, std::min(rows, kBandRows), score_stride_);
  parts_.values = after(parts_.keys, packs_ ? score_stride_ : 0, sizes.depth);
  parts_.end = after(parts_.values, packs_ ? keys : 0, round_up(sizes.value_depth, kMaxLanes));
}

/// One task. Rows count from its first.
class FlashAttention::Pass {
 public:
  Pass(const FlashAttention& flash, const Area& area, const HeadGroup& group, float* scratch,
       const Masking* masking)
      : flash_(flash),
        sizes_(flash.sizes_),
        kernels_(*flash.kernels_),
        area_(area),
        group_(group),
        masking_(masking),
        queries_(scratch),
        sums_(scratch + flash.parts_.sums),
        softmaxes_(reinterpret_cast<RunningSoftmax*>(scratch + flash.parts_.softmaxes)),
        scores_(scratch + flash.parts_.scores),
        packed_keys_(scratch + flash.parts_.keys),
        packed_values_(scratch + flash.parts_.values) {}

  void run() const {
    const Range rows{0, area_.rows.count};
    start();
    const Range keys = seen_by(rows);
    const int64_t blocks = ceil_div(keys.count, kBlockKeys);
    for (int64_t index = 0; index < blocks; ++index) {
      Range block = part_of(keys.count, blocks, index, kMaxLanes);
      block.first += keys.first;
      if (flash_.packs_) pack(block);
      for_blocks(rows, kBandRows, [&](Range band) { attend(band, block); });
    }
    finish();
  }

 private:
  struct Query {
    int64_t head;
    int64_t token;
  };

  Query query_of(int64_t row) const {
    const int64_t stacked = area_.rows.first + row;
    if (sizes_.heads == 1) return {0, stacked};
    return {stacked % sizes_.heads, stacked / sizes_.heads};
  }

  KeyRange window_of(Query query) const {
    return keys_in_window(flash_.attention_, group_.first + query.token, group_.length);
  }

  /// Windows only move forwards, so the first row's and the last's span all.
  Range seen_by(Range rows) const {
    const int64_t first = window_of(query_of(rows.first)).first;
    return {first, window_of(query_of(rows.end() - 1)).end - first};
  }

  void start() const {
    for (int64_t row = 0; row < area_.rows.count; ++row) {
      const auto [head, token] = query_of(row);
      kernels_.attention.scale(group_.queries.row(head, token), sizes_.depth,
                               flash_.attention_.scale, queries_ + row * sizes_.depth);
      const float sink = group_.sinks != nullptr ? group_.sinks[head] : -INFINITY;
      softmaxes_[row] = {sink, sink == -INFINITY ? 0.0F : 1.0F};
    }
    std::fill_n(sums_, area_.rows.count * sizes_.value_depth, 0.0F);
  }

  /// Into panels, as GemmRhs has them.
  void pack(Range block) const {
    const int64_t lanes = kernels_.lanes;
    const Source& keys = group_.keys;
    for_blocks({0, block.count}, flash_.key_panel_, [&](Range columns) {
      const int64_t width = round_up(columns.count, lanes);
      float* panel = packed_keys_ + columns.first * sizes_.depth;
      if (columns.count < width) std::fill_n(panel, width * sizes_.depth, 0.0F);
      transpose(keys.data + (block.first + columns.first) * keys.stride, keys.stride, columns.count,
                sizes_.depth, panel, width);
    });
    const MapKernel copy = kernels_.map.find(Opcode::kCopy);
    const Source& values = group_.values;
    for_blocks({0, sizes_.value_depth}, flash_.value_panel_, [&](Range columns) {
      const int64_t width = round_up(columns.count, lanes);
      float* panel = packed_values_ + columns.first * block.count;
      if (columns.count < width) std::fill_n(panel, width * block.count, 0.0F);
      const Source from{values.data + block.first * values.stride + columns.first, values.stride};
      copy(&from, {}, {panel, width, block.count, columns.count});
    });
  }

  void attend(Range band, Range block) const {
    const Range seen = seen_by(band);
    if (seen.first >= block.end() || seen.end() <= block.first) return;
    const Patch scores{scores_, flash_.score_stride_, band.count, block.count};
    const Patch sums{sums_ + band.first * sizes_.value_depth, sizes_.value_depth, band.count,
                     sizes_.value_depth};
    score(band, block, scores);

    ScoreRow rows[kBandRows];
    for (int64_t i = 0; i < band.count; ++i) {
      const Query query = query_of(band.first + i);
      const KeyRange window = window_of(query);
      rows[i] = {std::clamp<int64_t>(window.first - block.first, 0, block.count),
                 std::clamp<int64_t>(window.end - block.first, 0, block.count),
                 bias_of(query, block), softmaxes_ + band.first + i};
    }
    kernels_.attention.weigh(rows, flash_.attention_.softcap, scores, sums);

    if (flash_.packs_) {
      kernels_.gemm.multiply({scores.out, scores.stride, block.count},
                             {packed_values_, flash_.value_panel_, block.count},
                             {sums.out, sums.stride, nullptr, sums.out, sums.stride}, band.count,
                             sums.columns);
    } else {
      kernels_.attention.mix({scores.out, scores.stride}, from_key(group_.values, block.first),
                             block.count, sums);
    }
  }

  void score(Range band, Range block, const Patch& scores) const {
    const float* queries = queries_ + band.first * sizes_.depth;
    const Area area{area_.batch, {area_.rows.first + band.first, band.count}, block};
    if (flash_.packs_) {
      kernels_.gemm.multiply({queries, sizes_.depth, sizes_.depth},
                             {packed_keys_, flash_.key_panel_, sizes_.depth},
                             {scores.out, scores.stride}, band.count, block.count);
    } else {
      kernels_.attention.score(queries, from_key(group_.keys, block.first), sizes_.depth, scores);
    }
    if (masking_ != nullptr)
      masking_->epilogue.finish(masking_->task, area, scores.out, scores.stride);
  }

  static Source from_key(const Source& rows, int64_t key) {
    return {rows.data + key * rows.stride, rows.stride};
  }

  Source bias_of(Query query, Range block) const {
    if (group_.bias.data == nullptr) return {};
    const int64_t advances = group_.bias_advances ? 1 : 0;
    return {group_.bias.row(query.head, query.token) + advances * block.first, 0, advances};
  }

  void finish() const {
    for (int64_t row = 0; row < area_.rows.count; ++row) {
      const auto [head, token] = query_of(row);
      const float total = softmaxes_[row].sum;
      const float factor = total == 0 && flash_.attention_.blind_gives_zero ? 0 : 1 / total;
      kernels_.attention.scale(sums_ + row * sizes_.value_depth, sizes_.value_depth, factor,
                               group_.result.row(head, token));
    }
  }

  const FlashAttention& flash_;
  const AttentionSizes& sizes_;
  const F32Kernels& kernels_;
  const Area& area_;
  const HeadGroup& group_;
  const Masking* masking_;
  float* queries_;  ///< scaled
  float* sums_;
  RunningSoftmax* softmaxes_;
  float* scores_;
  float* packed_keys_;
  float* packed_values_;
};

void FlashAttention::run(const Area& area, const HeadGroup& group, float* scratch,
                         const Masking* masking) const {
  Pass(*this, area, group, scratch, masking).run();
}

}  // namespace skiff::cpu
