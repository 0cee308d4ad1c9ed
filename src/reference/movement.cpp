// The operators that only move elements, by rules that do not depend on the data.
#include "base/convert.h"
#include "base/math.h"
#include "ir/geometry.h"
#include "reference/kernels.h"
#include "reference/rearrange.h"

namespace skiff::reference {
namespace {

int64_t modulo(int64_t a, int64_t b) { return (a % b + b) % b; }

/// The cell of an axis that padding shows at `position`, which is outside the axis.
int64_t padding_source(op::Pad::Mode mode, int64_t position, int64_t length) {
  if (mode == op::Pad::Mode::kWrap) return modulo(position, length);
  if (mode == op::Pad::Mode::kEdge || length == 1) return position < 0 ? 0 : length - 1;
  const int64_t period = 2 * (length - 1);
  const int64_t phase = modulo(position, period);
  return std::min(phase, period - phase);
}

/// Negative amounts crop first, and the padding repeats what is left.
std::vector<int64_t> padded_positions(op::Pad::Mode mode, int64_t length, int64_t begin,
                                      int64_t end) {
  const int64_t first = std::max<int64_t>(0, -begin);
  const int64_t kept = length - first - std::max<int64_t>(0, -end);
  std::vector<int64_t> positions;
  for (int64_t position = -begin; position < length + end; ++position) {
    if (position >= first && position < first + kept) {
      positions.push_back(position);
    } else if (mode == op::Pad::Mode::kConstant) {
      positions.push_back(kFill);
    } else {
      positions.push_back(first + padding_source(mode, position - first, kept));
    }
  }
  return positions;
}

}  // namespace

Tensor compute(const op::Reshape& /*reshape*/, const Call& call) {
  return call.input(0).reshaped(call.output().shape);
}

Tensor compute(const op::Transpose& transpose, const Call& call) {
  const int rank = call.output().shape.rank();
  Shape permutation;
  for (int axis = 0; axis < rank; ++axis) {
    permutation.push_back(transpose.permutation.rank() == 0
                              ? rank - 1 - axis
                              : normalize_axis(transpose.permutation[axis], rank));
  }
  return transposed(call.input(0), permutation);
}

Tensor compute(const op::Slice& /*slice*/, const Call& call) {
  const SliceRanges ranges = slice_ranges(call.graph, call.node);
  Shape strides = dense_strides(call.input(0).shape());
  const int64_t offset = dot(ranges.starts, strides);
  for (int axis = 0; axis < strides.rank(); ++axis) strides[axis] *= ranges.steps[axis];
  return strided(call.input(0), ranges.counts, offset, strides);
}

Tensor compute(const op::Concat& concat, const Call& call) {
  Tensor y(call.output().dtype, call.output().shape);
  const int64_t blocks = product(y.shape(), 0, normalize_axis(concat.axis, y.shape().rank()));
  const int64_t block_size = y.elements() / blocks;
  int64_t offset = 0;
  for (size_t slot = 0; slot < call.node.inputs.size(); ++slot) {
    const Tensor& part = call.input(slot);
    const int64_t share = part.elements() / blocks;
    for (int64_t block = 0; block < blocks; ++block) {
      copy_elements(part, block * share, y, block * block_size + offset, share);
    }
    offset += share;
  }
  return y;
}

Tensor compute(const op::Pad& pad, const Call& call) {
  const PadAmounts amounts = pad_amounts(call.graph, call.node);
  Tensor y = call.input(0);
  const Tensor fill =
      call.has(2) ? convert(call.input(2), y.dtype()) : Tensor::zeros(y.dtype(), {});
  for (int axis = 0; axis < y.shape().rank(); ++axis) {
    const int64_t begin = amounts.begin[axis];
    const int64_t end = amounts.end[axis];
    if (begin == 0 && end == 0) continue;
    y = take(y, axis, padded_positions(pad.mode, y.shape()[axis], begin, end), fill);
  }
  return y;
}

Tensor compute(const op::BitCast& cast, const Call& call) {
  const Tensor& x = call.input(0);
  return Tensor::view(cast.dtype, x.shape(), x.data()).clone();
}

Tensor compute(const op::Expand& /*expand*/, const Call& call) {
  return expanded(call.input(0), call.output().shape);
}

}  // namespace skiff::reference
