#include "cpu/attention/flash_attention.h"

#include <cmath>

#include "cpu/gemm/f32_weights.h"
#include "cpu/movement/copy.h"

namespace skiff::cpu {
namespace {

/// At a depth of 64 a packed block of keys and one of values take 128 KB, and stay in L2.
constexpr int64_t kBlockKeys = 256;
/// A band of queries has its scores for a block in L1 at one time.
constexpr int64_t kBandRows = 24;
constexpr int64_t kTallestBand = 2 * kBandRows;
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
  band_rows_ = std::min(rows, 2 * keys <= kBlockKeys ? kTallestBand : kBandRows);
  key_panel_ = cheapest_panel_width(kernels.gemm, kernels.lanes, keys);
  value_panel_ = cheapest_panel_width(kernels.gemm, kernels.lanes, sizes.value_depth);

  const auto after = [](int64_t start, int64_t count, int64_t each) {
    return checked_add(start, round_up(checked_mul(count, each), kLineFloats));
  };
  parts_.sums = after(0, sizes.heads > 1 ? rows : 0, sizes.depth);
  parts_.maxima = after(parts_.sums, rows, sizes.value_depth);
  parts_.totals = after(parts_.maxima, rows, 1);
  parts_.scores = after(parts_.totals, rows, 1);
  parts_.keys = after(parts_.scores, band_rows_, score_stride_);
  parts_.values = after(parts_.keys, packs_ ? score_stride_ : 0, sizes.depth);
  parts_.end = after(parts_.values, packs_ ? keys : 0, round_up(sizes.value_depth, kMaxLanes));
}

/// One task. Rows count from its first.
class FlashAttention::Pass {
 public:
  Pass(const FlashAttention& flash, const Area& area, const HeadGroup& group, float* scratch,
       const Masking* masking)
      : flash_(flash),
        attention_(flash.attention_),
        sizes_(flash.sizes_),
        parts_(flash.parts_),
        kernels_(*flash.kernels_),
        area_(area),
        group_(group),
        masking_(masking),
        scratch_(scratch),
        has_window_(attention_.before >= 0 || attention_.after >= 0),
        scales_early_(group.bias.data != nullptr || attention_.softcap > 0 || attention_.scale < 0),
        softmaxes_{scratch + parts_.maxima, scratch + parts_.totals,
                   scales_early_ ? 1 : attention_.scale},
        queries_(stack_queries()) {}

  void run() {
    const Range rows{0, area_.rows.count};
    start_softmaxes();
    const Range keys = seen_by(rows);
    const int64_t blocks = ceil_div(keys.count, kBlockKeys);
    for (int64_t index = 0; index < blocks; ++index) {
      Range block = part_of(keys.count, blocks, index, kMaxLanes);
      block.first += keys.first;
      if (flash_.packs_) pack(block);
      for_blocks(rows, flash_.band_rows_, [&](Range band) { attend(band, block); });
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
    return keys_in_window(attention_, group_.first + query.token, group_.length);
  }

  /// Windows only move forwards, so the first row's and the last's span all.
  Range seen_by(Range rows) const {
    const int64_t first = window_of(query_of(rows.first)).first;
    return {first, window_of(query_of(rows.end() - 1)).end - first};
  }

  Source stack_queries() const {
    if (sizes_.heads == 1)
      return {group_.queries.row(0, area_.rows.first), group_.queries.row_stride};
    for (int64_t row = 0; row < area_.rows.count; ++row) {
      const auto [head, token] = query_of(row);
      std::copy_n(group_.queries.row(head, token), sizes_.depth, scratch_ + row * sizes_.depth);
    }
    return {scratch_, sizes_.depth};
  }

  void start_softmaxes() const {
    std::fill_n(softmaxes_.maxima, area_.rows.count, -INFINITY);
    std::fill_n(softmaxes_.totals, area_.rows.count, 0.0F);
    for (int64_t row = 0; group_.sinks != nullptr && row < area_.rows.count; ++row) {
      const float sink = group_.sinks[query_of(row).head];
      softmaxes_.maxima[row] = sink / softmaxes_.scale;
      softmaxes_.totals[row] = sink == -INFINITY ? 0 : 1;
    }
  }

  Patch sums_of(Range rows) const {
    const int64_t width = sizes_.value_depth;
    return {scratch_ + parts_.sums + rows.first * width, width, rows.count, width};
  }

  /// Zeroes the sums before row `end` that nothing has written.
  void clear_sums(int64_t end) {
    if (end <= summed_rows_) return;
    const Patch sums = sums_of({summed_rows_, end - summed_rows_});
    std::fill_n(sums.out, sums.rows * sums.columns, 0.0F);
    summed_rows_ = end;
  }

  /// Into panels, as GemmRhs has them.
  void pack(Range block) const {
    const int64_t lanes = kernels_.lanes;
    const Source& keys = group_.keys;
    for_blocks({0, block.count}, flash_.key_panel_, [&](Range columns) {
      const int64_t width = round_up(columns.count, lanes);
      float* panel = scratch_ + parts_.keys + columns.first * sizes_.depth;
      if (columns.count < width) std::fill_n(panel, width * sizes_.depth, 0.0F);
      transpose(keys.data + (block.first + columns.first) * keys.stride, keys.stride, columns.count,
                sizes_.depth, panel, width);
    });
    const MapKernel copy = kernels_.map.find(Opcode::kCopy);
    const Source& values = group_.values;
    for_blocks({0, sizes_.value_depth}, flash_.value_panel_, [&](Range columns) {
      const int64_t width = round_up(columns.count, lanes);
      float* panel = scratch_ + parts_.values + columns.first * block.count;
      if (columns.count < width) std::fill_n(panel, width * block.count, 0.0F);
      const Source from{values.data + block.first * values.stride + columns.first, values.stride};
      copy(&from, {}, {panel, width, block.count, columns.count});
    });
  }

  void attend(Range band, Range block) {
    const Range seen = seen_by(band);
    if (seen.first >= block.end() || seen.end() <= block.first) return;
    const Patch scores{scratch_ + parts_.scores, flash_.score_stride_, band.count, block.count};
    score(band, block, scores);
    if (scales_early_ || cuts_block(band, block)) mask(band, block, scores);

    // The GEMM's first block needs no zeros to add to.
    clear_sums(flash_.packs_ ? band.first : band.end());
    const Patch sums = sums_of(band);
    const bool adds = band.end() <= summed_rows_;
    summed_rows_ = std::max(summed_rows_, band.end());
    kernels_.attention.weigh(
        {softmaxes_.maxima + band.first, softmaxes_.totals + band.first, softmaxes_.scale}, scores,
        adds ? sums : Patch{});
    if (flash_.packs_) {
      kernels_.gemm.multiply(
          {scores.out, scores.stride, block.count},
          {scratch_ + parts_.values, flash_.value_panel_, block.count},
          {sums.out, sums.stride, nullptr, adds ? sums.out : nullptr, sums.stride}, band.count,
          sums.columns);
    } else {
      kernels_.attention.mix({scores.out, scores.stride}, from_row(group_.values, block.first),
                             block.count, sums);
    }
  }

  void score(Range band, Range block, const Patch& scores) const {
    const Source queries = from_row(queries_, band.first);
    if (flash_.packs_) {
      kernels_.gemm.multiply({queries.data, queries.stride, sizes_.depth},
                             {scratch_ + parts_.keys, flash_.key_panel_, sizes_.depth},
                             {scores.out, scores.stride}, band.count, block.count);
    } else {
      kernels_.attention.score(queries, from_row(group_.keys, block.first), sizes_.depth, scores);
    }
    if (masking_ == nullptr) return;
    const Area area{area_.batch, {area_.rows.first + band.first, band.count}, block};
    masking_->epilogue.finish(masking_->task, area, scores.out, scores.stride);
  }

  /// Whether some query's window ends within the block.
  bool cuts_block(Range band, Range block) const {
    return has_window_ && (window_of(query_of(band.end() - 1)).first > block.first ||
                           window_of(query_of(band.first)).end < block.end());
  }

  void mask(Range band, Range block, const Patch& scores) const {
    const int64_t column = group_.bias_advances ? block.first : 0;
    ScoreMask rows[kTallestBand];
    for (int64_t i = 0; i < band.count; ++i) {
      const Query query = query_of(band.first + i);
      rows[i] = {0, block.count, nullptr};
      if (group_.bias.data != nullptr)
        rows[i].bias = group_.bias.row(query.head, query.token) + column;
      if (!has_window_) continue;
      const KeyRange window = window_of(query);
      rows[i].first = std::clamp<int64_t>(window.first - block.first, 0, block.count);
      rows[i].end = std::clamp<int64_t>(window.end - block.first, 0, block.count);
    }
    kernels_.attention.mask(
        {rows, scales_early_ ? attention_.scale : 1, attention_.softcap, group_.bias_advances},
        scores);
  }

  static Source from_row(const Source& rows, int64_t row) {
    return {rows.data + row * rows.stride, rows.stride};
  }

  /// Head by head, whose rows lie evenly.
  void finish() {
    clear_sums(area_.rows.count);
    const int64_t heads = sizes_.heads;
    for (int64_t row = 0; row < std::min(heads, area_.rows.count); ++row) {
      const auto [head, token] = query_of(row);
      const Patch sums = sums_of({row, ceil_div(area_.rows.count - row, heads)});
      kernels_.attention.normalize(
          {sums.out, sums.stride * heads}, softmaxes_.totals + row, heads,
          attention_.blind_gives_zero ? 0 : NAN,
          {group_.result.row(head, token), group_.result.row_stride, sums.rows, sums.columns});
    }
  }

  const FlashAttention& flash_;
  const op::Attention& attention_;
  const AttentionSizes& sizes_;
  const ScratchParts& parts_;
  const F32Kernels& kernels_;
  const Area& area_;
  const HeadGroup& group_;
  const Masking* masking_;
  float* scratch_;
  bool has_window_;
  /// Otherwise the scale costs nothing, as a part of the exponential's own.
  bool scales_early_;
  RunningSoftmaxes softmaxes_;
  Source queries_;
  int64_t summed_rows_ = 0;  ///< the first rows, whose sums have been written
};

void FlashAttention::run(const Area& area, const HeadGroup& group, float* scratch,
                         const Masking* masking) const {
  Pass(*this, area, group, scratch, masking).run();
}

}  // namespace skiff::cpu
