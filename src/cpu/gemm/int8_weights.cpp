#include "cpu/gemm/int8_weights.h"

namespace skiff::cpu {
namespace {

constexpr int64_t kPaddingElement = INT64_MIN;
/// The k-groups of each column that are packed at a time, so that both sides stay in L1.
constexpr int64_t kPackedKGroups = 32;

const Int8GemmKernels* vector_gemm(const Int8Kernels& set, bool needs_words) {
  return needs_words || set.quads == nullptr ? &set.pairs : set.quads;
}

int64_t whole_steps(int64_t bytes, int64_t step_k_groups, bool evens_steps) {
  const int64_t k_groups = ceil_div(bytes, kKGroupBytes);
  const int64_t steps = ceil_div(k_groups, step_k_groups);
  return steps * (evens_steps ? ceil_div(k_groups, steps) : step_k_groups) * kKGroupBytes;
}

}  // namespace

Int8PanelShape::Int8PanelShape(const Int8Kernels& set, bool needs_words, int64_t rows,
                               int64_t runs_, int64_t run_, int64_t columns_)
    : bulk(!needs_words && set.bulk != nullptr && set.bulk->pays(rows, runs_, run_, columns_)
               ? set.bulk
               : nullptr),
      kernels(bulk != nullptr ? &bulk->gemm : vector_gemm(set, needs_words)),
      lanes(set.lanes),
      runs(runs_),
      run(run_),
      run_bytes(whole_steps(run * kernels->element_bytes, kernels->step_k_groups,
                            bulk != nullptr && bulk->evens_steps)),
      columns(columns_) {}

int64_t Int8PanelShape::tile_rows() const {
  return kernels->tile_rows[std::min<int64_t>(ceil_div(columns, lanes), kernels->max_vectors) - 1];
}

std::string Int8PanelShape::form() const {
  return format("{}x{} of {} by {}/{}/{}{}", runs, run, kernels->element_bytes,
                kernels->step_k_groups, kernels->max_vectors, lanes,
                kernels->arrange != nullptr ? " arranged" : "");
}

Int8WeightPacker::Int8WeightPacker(const Int8PanelShape& shape, const MatrixLayout& layout,
                                   const IntegerMath& math)
    : shape_(shape),
      column_stride_(layout.column_stride),
      lhs_zero_(math.zero + shape.kernels->offset),
      own_zero_(math.second_zero) {
  const int64_t padded_run = shape.run_bytes / shape.kernels->element_bytes;
  offsets_.assign(shape.runs * padded_run, kPaddingElement);
  for (int64_t tap = 0; tap < layout.taps(); ++tap) {
    const int64_t first = tap * layout.channels();
    int64_t* to = &offsets_[first / shape.run * padded_run + first % shape.run];
    const int64_t start = layout.tap_offset(tap);
    for (int64_t i = 0; i < layout.channels(); ++i) to[i] = start + i * layout.strides[2];
  }
}

template <class Element>
void Int8WeightPacker::pack_panel(const int8_t* source, int64_t count, int32_t* panel,
                                  int32_t* corrections) const {
  constexpr int64_t kElements = kKGroupBytes / sizeof(Element);
  constexpr int kBits = 8 * sizeof(Element);
  const int64_t width = shape_.padded(count);
  const int64_t k_groups = shape_.k_groups();
  const int32_t own_zero = own_zero_;
  if (count < width) std::fill_n(panel, width * k_groups, 0);
  for (int64_t first = 0; first < k_groups; first += kPackedKGroups) {
    const int64_t end = std::min(k_groups, first + kPackedKGroups);
    for (int64_t column = 0; column < count; ++column) {
      const int8_t* from = source + column * column_stride_;
      int32_t sum = 0;
      for (int64_t k_group = first; k_group < end; ++k_group) {
        uint32_t bits = 0;
#pragma GCC unroll 4
        for (int i = 0; i < kElements; ++i) {
          const int64_t offset = offsets_[k_group * kElements + i];
          const int32_t value = offset == kPaddingElement ? 0 : from[offset] - own_zero;
          sum += value;
          bits |= uint32_t{static_cast<Element>(value)} << (kBits * i);
        }
        panel[k_group * width + column] = static_cast<int32_t>(bits);
      }
      corrections[column] = static_cast<int32_t>(corrections[column] - int64_t{sum} * lhs_zero_);
    }
  }
  if (shape_.kernels->arrange != nullptr) shape_.kernels->arrange(panel, k_groups, width);
}

void Int8WeightPacker::pack(const int8_t* source, Range block, int32_t* panels,
                            int32_t* corrections) const {
  const int64_t width = shape_.kernels->max_vectors * shape_.lanes;
  const auto pack_as = shape_.kernels->element_bytes == 1 ? &Int8WeightPacker::pack_panel<uint8_t>
                                                          : &Int8WeightPacker::pack_panel<uint16_t>;
  for (int64_t done = 0; done < block.count; done += width) {
    (this->*pack_as)(source + (block.first + done) * column_stride_,
                     std::min(width, block.count - done), panels + done * shape_.k_groups(),
                     corrections + done);
  }
}

Int8Weights::Int8Weights(Planner& planner, const WeightSource& source,
                         const Int8PanelShape& panel_shape, const IntegerMath& math)
    : shape(panel_shape) {
  const int64_t count = source.batch.batch_sizes.elements();
  const int64_t blocks = shape.blocks();
  const std::string form =
      skiff::format("cpu int8 {} {} of {} less {} and {}", source.purpose, count, shape.form(),
                    math.zero + shape.kernels->offset, +math.second_zero);
  const auto pack = [blocks, own = shape, batch = source.batch,
                     packer = Int8WeightPacker(shape, source.layout, math)](
                        const int8_t* from, int32_t* packed, int64_t task) {
    const Range block = own.block(task % blocks * kBlockColumns);
    int32_t* matrix = packed + task / blocks * own.size();
    std::fill_n(matrix + block.first, own.padded(block.count), 0);
    int32_t* panels = matrix + own.header() + block.first * own.k_groups();
    packer.pack(from + batch.offset(task / blocks), block, panels, matrix + block.first);
    const auto subtract = own.kernels->subtract_column_terms;
    if (subtract == nullptr) return;
    for_blocks({0, block.count}, own.kernels->max_vectors * own.lanes, [&](Range panel) {
      subtract(panels + panel.first * own.k_groups(), own.k_groups(), own.padded(panel.count),
               matrix + block.first + panel.first);
    });
  };
  address = planner.pack<int8_t, int32_t>(source.id, form, checked_mul(count, shape.size()),
                                          count * blocks, pack);
}

Int8GemmRhs Int8Weights::panels(const Task& task, int64_t matrix, Range block,
                                const int32_t* bias) const {
  const int32_t* start = task.at<int32_t>(address) + matrix * shape.size();
  const int32_t* data = start + shape.header() + block.first * shape.k_groups();
  const int64_t next = shape.padded(shape.block(block.end()).count) * shape.k_groups();
  return {
      data,
      {start + block.first, bias},
      reinterpret_cast<const std::byte*>(next > 0 ? data + block.count * shape.k_groups() : data),
      next * kKGroupBytes,
      true};
}

}  // namespace skiff::cpu
