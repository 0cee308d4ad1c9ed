#include "reference/rearrange.h"

#include <array>
#include <cstring>
#include <numeric>

#include "base/builtins.h"
#include "base/math.h"
#include "base/memory.h"
#include "base/pages.h"
#include "base/weight_heap.h"
#include "platform/pages.h"

namespace skiff::reference {
namespace {

/// A walk through strided elements in row-major order.
struct StridedWalk {
  Shape sizes;
  Shape strides;
};

/// The same walk over as few axes as possible, but at least two.
StridedWalk merge_axes(const Shape& shape, const Shape& strides) {
  StridedWalk walk;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    const int last = walk.sizes.rank() - 1;
    if (last >= 0 && walk.strides[last] == strides[axis] * shape[axis]) {
      walk.sizes[last] *= shape[axis];
      walk.strides[last] = strides[axis];
    } else {
      walk.sizes.push_back(shape[axis]);
      walk.strides.push_back(strides[axis]);
    }
  }
  if (walk.sizes.rank() == 0) return {{1, 1}, {0, 1}};
  if (walk.sizes.rank() == 1) return {{1, walk.sizes[0]}, {0, walk.strides[0]}};
  return walk;
}

/// Four elements make one store, since stores that miss the cache soon fill the core's queue.
template <int64_t kBytes>
void gather_run(const std::byte* from, int64_t stride, int64_t count, std::byte* to) {
  int64_t i = 0;
  for (std::array<std::array<std::byte, kBytes>, 4> four; i + 4 <= count; i += 4) {
#pragma GCC unroll 4
    for (int64_t j = 0; j < 4; ++j) std::memcpy(&four[j], from + (i + j) * stride * kBytes, kBytes);
    std::memcpy(to + i * kBytes, &four, sizeof four);
  }
  for (; i < count; ++i) std::memcpy(to + i * kBytes, from + i * stride * kBytes, kBytes);
}

template <int64_t kBytes>
void copy_walk(const StridedWalk& walk, const std::byte* from, std::byte* to) {
  const int rank = walk.sizes.rank();
  const int64_t rows = walk.sizes[rank - 2];
  const int64_t columns = walk.sizes[rank - 1];
  const int64_t row_stride = walk.strides[rank - 2];
  const int64_t column_stride = walk.strides[rank - 1];
  // A transpose goes in narrow strips, so that the next row finds its cache lines still there.
  const int64_t strip = column_stride > 1 ? 16 : columns;
  constexpr int64_t kRowsAhead = 8;

  const Shape matrices = walk.sizes.slice(0, rank - 2);
  Shape index = Shape::filled(rank - 2, 0);
  do {
    const std::byte* matrix = from + dot(index, walk.strides) * kBytes;
    for (int64_t first = 0; first < columns; first += strip) {
      const int64_t last = std::min(columns, first + strip);
      for (int64_t row = 0; row < rows; ++row) {
        prefetch(to + (std::min(row + kRowsAhead, rows - 1) * columns + last - 1) * kBytes);
        gather_run<kBytes>(matrix + (row * row_stride + first * column_stride) * kBytes,
                           column_stride, last - first, to + (row * columns + first) * kBytes);
      }
    }
    to += rows * columns * kBytes;
  } while (advance(index, matrices));
}

const std::byte* address(const Tensor& tensor, int64_t position) {
  return static_cast<const std::byte*>(tensor.data()) +
         position * static_cast<int64_t>(size_of(tensor.dtype()));
}

/// Each row of a large transpose would lie on another small page.
Tensor tensor_on_pages(DType dtype, const Shape& shape) {
  if (WeightHeap::in_force() != nullptr) return {dtype, shape};
  const auto element = static_cast<int64_t>(size_of(dtype));
  const std::shared_ptr<std::byte> block = allocate_pages(checked_mul(shape.elements(), element));
  return Tensor::view(dtype, shape, block.get(), block);
}

}  // namespace

void copy_elements(const Tensor& from, int64_t from_position, Tensor& to, int64_t to_position,
                   int64_t count) {
  if (count == 0) return;
  const size_t size = size_of(to.dtype());
  std::memcpy(static_cast<std::byte*>(to.data()) + to_position * size, address(from, from_position),
              count * size);
}

Tensor strided(const Tensor& x, const Shape& shape, int64_t offset, const Shape& strides) {
  Tensor y = tensor_on_pages(x.dtype(), shape);
  if (y.elements() == 0) return y;
  const StridedWalk walk = merge_axes(shape, strides);
  const std::byte* from = address(x, offset);
  auto* to = static_cast<std::byte*>(y.data());
  platform::prefault(to, y.bytes());
  switch (size_of(x.dtype())) {
    case 1: copy_walk<1>(walk, from, to); break;
    case 2: copy_walk<2>(walk, from, to); break;
    case 4: copy_walk<4>(walk, from, to); break;
    default: copy_walk<8>(walk, from, to); break;
  }
  return y;
}

Tensor expanded(const Tensor& x, const Shape& shape) {
  if (x.elements() == shape.elements()) return x.reshaped(shape);
  return strided(x, shape, 0, broadcast_strides(x.shape(), shape));
}

Tensor transposed(const Tensor& x, const Shape& permutation) {
  if (std::is_sorted(permutation.begin(), permutation.end())) return x;
  const Shape dense = dense_strides(x.shape());
  Shape shape;
  Shape strides;
  for (const int64_t axis : permutation) {
    shape.push_back(x.shape()[axis]);
    strides.push_back(dense[axis]);
  }
  return strided(x, shape, 0, strides);
}

Tensor swap_axes(const Tensor& x, int a, int b) {
  Shape permutation = x.shape();
  std::iota(permutation.begin(), permutation.end(), 0);
  std::swap(permutation[a], permutation[b]);
  return transposed(x, permutation);
}

Tensor take(const Tensor& x, int axis, std::span<const int64_t> positions, const Tensor& fill) {
  Shape shape = x.shape();
  const int64_t length = shape[axis];
  shape[axis] = std::ssize(positions);
  Tensor y(x.dtype(), shape);
  if (y.elements() == 0) return y;

  const int64_t outer = product(shape, 0, axis);
  const int64_t inner = product(shape, axis + 1, shape.rank());
  const Tensor filler = strided(fill, {inner}, 0, {0});
  int64_t next = 0;
  for (int64_t block = 0; block < outer; ++block) {
    for (const int64_t position : positions) {
      if (position == kFill) {
        copy_elements(filler, 0, y, next, inner);
      } else {
        copy_elements(x, (block * length + position) * inner, y, next, inner);
      }
      next += inner;
    }
  }
  return y;
}

}  // namespace skiff::reference
