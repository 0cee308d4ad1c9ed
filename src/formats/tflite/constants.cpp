#include "formats/tflite/constants.h"

#include "base/math.h"

namespace skiff::tflite {
namespace {

int packed_bits(const TensorDef& tensor) {
  return tensor.type == kInt2 ? 2 : tensor.type == kInt4 || tensor.type == kUInt4 ? 4 : 0;
}

/// The first element is in the lowest bits.
void unpack_bits(Bytes packed, int bits, Tensor& elements) {
  const int sign = elements.dtype() == DType::kInt8 ? 1 << (bits - 1) : 0;
  auto* next = static_cast<uint8_t*>(elements.data());
  for (const std::byte byte : packed) {
    for (int shift = 0; shift < 8; shift += bits) {
      const int code = static_cast<int>(byte) >> shift & ((1 << bits) - 1);
      *next++ = static_cast<uint8_t>((code ^ sign) - sign);
    }
  }
}

/// One level of a sparse tensor's tree. A dense one has every index; another lists some for each
/// node of the level above.
struct SparseLevel {
  int64_t size = 0;
  int64_t stride = 0;  ///< in the dense tensor
  bool is_dense = true;
  Ints segments;
  Ints indices;
};

/// A union in two slots: its kind, and a table of int32, uint16 or uint8.
Ints sparse_indices(const FlatTable& level, int slot) {
  const FlatTable list = level.record(slot + 1);
  switch (level.number<uint8_t>(slot)) {
    case 1: return list.numbers<Ints, int32_t>(0);
    case 2: return list.numbers<Ints, uint16_t>(0);
    case 3: return list.numbers<Ints, uint8_t>(0);
    default: return {};
  }
}

/// SparsityParameters: 0 the axis of each level, 1 the axis that each block axis divides, 2 levels
/// {0 format, 1 dense size, 2 segments, 4 indices}.
std::vector<SparseLevel> sparse_levels(const FlatTable& sparsity, const Shape& shape) {
  const auto order = sparsity.numbers<Ints, int32_t>(0);
  const auto blocked = sparsity.numbers<Ints, int32_t>(1);
  const std::vector<FlatTable> tables = sparsity.records(2);
  check_intact(std::ssize(blocked) <= shape.rank() &&
               order.size() == shape.rank() + blocked.size() && tables.size() == order.size());
  const auto level_of = [&](size_t axis) {
    const size_t level =
        std::find(order.begin(), order.end(), static_cast<int64_t>(axis)) - order.begin();
    check_intact(level < order.size());
    return level;
  };
  std::vector<SparseLevel> levels(order.size());
  const Shape strides = dense_strides(shape);
  for (int axis = 0; axis < shape.rank(); ++axis)
    levels[level_of(axis)] = {shape[axis], strides[axis]};
  for (size_t i = 0; i < blocked.size(); ++i) {
    const size_t inner = level_of(shape.rank() + i);
    const int64_t block = tables[inner].number<int32_t>(1);
    check_intact(blocked[i] >= 0 && blocked[i] < shape.rank() && block > 0);
    SparseLevel& outer = levels[level_of(blocked[i])];
    check_intact(outer.size % block == 0);
    levels[inner] = {block, outer.stride};
    outer = {outer.size / block, outer.stride * block};
  }
  for (size_t i = 0; i < levels.size(); ++i) {
    levels[i].is_dense = tables[i].number<uint8_t>(0) == 0;
    levels[i].segments = sparse_indices(tables[i], 2);
    levels[i].indices = sparse_indices(tables[i], 4);
    // So the walk meets no node twice.
    check_intact(std::is_sorted(levels[i].segments.begin(), levels[i].segments.end()));
  }
  return levels;
}

/// Copies the values below the node number `node` of the level above.
void spread_sparse(std::span<const SparseLevel> levels, int64_t node, int64_t offset,
                   const Tensor& values, Tensor& dense) {
  if (levels.empty()) {
    check_intact(node < values.elements());
    const auto width = static_cast<int64_t>(size_of(dense.dtype()));
    std::memcpy(static_cast<std::byte*>(dense.data()) + offset * width,
                static_cast<const std::byte*>(values.data()) + node * width, width);
    return;
  }
  const SparseLevel& level = levels[0];
  check_intact(level.is_dense || node + 1 < std::ssize(level.segments));
  const int64_t first = level.is_dense ? checked_mul(node, level.size) : level.segments[node];
  const int64_t end = level.is_dense ? first + level.size : level.segments[node + 1];
  check_intact(level.is_dense || (first >= 0 && end <= std::ssize(level.indices)));
  for (int64_t child = first; child < end; ++child) {
    const int64_t index = level.is_dense ? child - first : level.indices[child];
    check_intact(index >= 0 && index < level.size);
    spread_sparse(levels.subspan(1), child, offset + index * level.stride, values, dense);
  }
}

}  // namespace

Tensor Constants::stored(const TensorDef& tensor) {
  Tensor& list = by_buffer_and_type_[{tensor.buffer, tensor.type}];
  if (list) return list;
  const int bits = packed_bits(tensor);
  const auto width = static_cast<int64_t>(size_of(tensor.dtype()));
  const int64_t bytes = std::ssize(tensor.data);
  const int64_t count = bits != 0 ? bytes * (8 / bits) : bytes / width;
  budget_.spend(count * width);
  if (bits == 0) {
    list = Tensor::copy_of(tensor.dtype(), {count}, tensor.data.first(count * width));
  } else {
    list = Tensor(tensor.dtype(), {count});
    unpack_bits(tensor.data, bits, list);
  }
  return list;
}

Tensor Constants::read(const TensorDef& tensor) {
  if (tensor.is_external) {
    unsupported("tensor '{}' lies in another file; convert the model with its weights inside",
                tensor.name);
  }
  const Type type{tensor.dtype(), Shape(tensor.shape)};
  require(type.is_fixed(), "the constant '{}' has the shape {}", tensor.name, type.shape);
  check_size(type);
  if (type.shape.elements() == 0) return {type.dtype, type.shape};
  const Tensor values = stored(tensor);
  if (!tensor.sparsity) {
    // Buffers may be padded.
    require(values.elements() >= type.shape.elements(), "tensor '{}' is {}, but has {} bytes",
            tensor.name, type, tensor.data.size());
    return Tensor::view(type.dtype, type.shape, values.data(), values.owner());
  }
  Tensor& dense = densified_[&tensor];
  if (!dense) {
    budget_.spend(type.bytes());
    dense = Tensor::zeros(type.dtype, type.shape);
    spread_sparse(sparse_levels(tensor.sparsity, type.shape), 0, 0, values, dense);
  }
  return dense;
}

}  // namespace skiff::tflite
