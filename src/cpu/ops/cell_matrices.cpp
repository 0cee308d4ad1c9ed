#include "cpu/ops/cell_matrices.h"

#include <cstring>

namespace skiff::cpu {
namespace {

constexpr int64_t kPaddingElement = INT64_MIN;
/// The cells of each column that are packed at a time, so that both sides stay in L1.
constexpr int64_t kPackedCells = 32;

void subtract_column_terms(const CellShape& shape, const int32_t* panels, int64_t columns,
                           int32_t* corrections) {
  const auto subtract = shape.kernels->subtract_column_terms;
  const int64_t width = shape.kernels->max_vectors * shape.lanes;
  for (int64_t done = 0; subtract != nullptr && done < columns; done += width) {
    subtract(panels + done * shape.cells(), shape.cells(),
             shape.padded(std::min(width, columns - done)), corrections + done);
  }
}

}  // namespace

CellShape::CellShape(const IntegerKernels& set, bool needs_words, int64_t runs_, int64_t run_,
                     int64_t columns_)
    : kernels(needs_words || set.products.quads == nullptr ? &set.products.pairs
                                                           : set.products.quads),
      lanes(set.lanes),
      runs(runs_),
      run(run_),
      run_bytes(round_up(run * kernels->element_bytes, kernels->step_cells * kCellBytes)),
      columns(columns_) {}

int64_t CellShape::tile_rows() const {
  return kernels->tile_rows[std::min<int64_t>(ceil_div(columns, lanes), kernels->max_vectors) - 1];
}

std::string CellShape::form() const {
  return format("{}x{} of {} by {}/{}/{}", runs, run, kernels->element_bytes, kernels->step_cells,
                kernels->max_vectors, lanes);
}

CellPacker::CellPacker(const CellShape& shape, const MatrixSource& layout, const IntegerMath& math)
    : shape_(shape),
      column_stride_(layout.column_stride),
      staged_zero_(math.zero + shape.kernels->offset),
      own_zero_(math.second_zero) {
  const int64_t padded_run = shape.run_bytes / shape.kernels->element_bytes;
  offsets_.assign(shape.runs * padded_run, kPaddingElement);
  const Shape& sizes = layout.depth_sizes;
  const Shape& strides = layout.depth_strides;
  for (int64_t tap = 0; tap < sizes[0] * sizes[1]; ++tap) {
    const int64_t first = tap * sizes[2];
    int64_t* to = &offsets_[first / shape.run * padded_run + first % shape.run];
    const int64_t start = layout.offset + tap / sizes[1] * strides[0] + tap % sizes[1] * strides[1];
    for (int64_t i = 0; i < sizes[2]; ++i) to[i] = start + i * strides[2];
  }
}

template <class Element>
void CellPacker::pack_panel(const int8_t* source, int64_t count, int32_t* panel,
                            int32_t* corrections) const {
  constexpr int64_t kElements = kCellBytes / sizeof(Element);
  constexpr int kBits = 8 * sizeof(Element);
  const int64_t width = shape_.padded(count);
  const int64_t cells = shape_.cells();
  const int32_t own_zero = own_zero_;
  if (count < width) std::fill_n(panel, width * cells, 0);
  for (int64_t first = 0; first < cells; first += kPackedCells) {
    const int64_t end = std::min(cells, first + kPackedCells);
    for (int64_t column = 0; column < count; ++column) {
      const int8_t* from = source + column * column_stride_;
      int32_t sum = 0;
      for (int64_t cell = first; cell < end; ++cell) {
        uint32_t bits = 0;
#pragma GCC unroll 4
        for (int i = 0; i < kElements; ++i) {
          const int64_t offset = offsets_[cell * kElements + i];
          const int32_t value = offset == kPaddingElement ? 0 : from[offset] - own_zero;
          sum += value;
          bits |= uint32_t{static_cast<Element>(value)} << (kBits * i);
        }
        panel[cell * width + column] = static_cast<int32_t>(bits);
      }
      corrections[column] = static_cast<int32_t>(corrections[column] - int64_t{sum} * staged_zero_);
    }
  }
}

void CellPacker::pack(const int8_t* source, Range block, int32_t* panels,
                      int32_t* corrections) const {
  const int64_t width = shape_.kernels->max_vectors * shape_.lanes;
  const auto pack_as = shape_.kernels->element_bytes == 1 ? &CellPacker::pack_panel<uint8_t>
                                                          : &CellPacker::pack_panel<uint16_t>;
  for (int64_t done = 0; done < block.count; done += width) {
    (this->*pack_as)(source + (block.first + done) * column_stride_,
                     std::min(width, block.count - done), panels + done * shape_.cells(),
                     corrections + done);
  }
}

CellMatrices::CellMatrices(Planner& planner, const Node& product, const std::string& purpose,
                           const CellShape& cell_shape, const MatrixSource& layout,
                           const Grid& batch)
    : shape(cell_shape) {
  const IntegerMath& math = *integers_of(product.op);
  const int64_t count = batch.batch_sizes.elements();
  const int64_t blocks = shape.blocks();
  const std::string form =
      format("cpu int8 {} {} of {} less {} and {}", purpose, count, shape.form(),
             math.zero + shape.kernels->offset, +math.second_zero);
  const auto pack = [=, packer = CellPacker(shape, layout, math)](const float* source,
                                                                  float* packed, int64_t task) {
    const Range block = cell_shape.block(task % blocks * kBlockColumns);
    int32_t* matrix = reinterpret_cast<int32_t*>(packed) + task / blocks * cell_shape.size();
    std::fill_n(matrix + block.first, cell_shape.padded(block.count), 0);
    int32_t* panels = matrix + cell_shape.header() + block.first * cell_shape.cells();
    packer.pack(reinterpret_cast<const int8_t*>(source) + batch.offset(task / blocks), block,
                panels, matrix + block.first);
    subtract_column_terms(cell_shape, panels, block.count, matrix + block.first);
  };
  address =
      planner.pack(product.inputs[1], form, checked_mul(count, shape.size()), count * blocks, pack);
}

CellPanels CellMatrices::panels(const Task& task, int64_t matrix, Range block,
                                const int32_t* bias) const {
  const int32_t* start = task.at<int32_t>(address) + matrix * shape.size();
  const int32_t* data = start + shape.header() + block.first * shape.cells();
  const int64_t next = shape.padded(shape.block(block.end()).count) * shape.cells();
  return {data,
          {start + block.first, bias},
          reinterpret_cast<const std::byte*>(next > 0 ? data + block.count * shape.cells() : data),
          next * kCellBytes,
          true};
}

}  // namespace skiff::cpu
