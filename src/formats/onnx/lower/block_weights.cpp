#include "formats/onnx/lower/block_weights.h"

#include <algorithm>

#include "base/convert.h"
#include "base/math.h"
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "formats/onnx/lower/families.h"
#include "formats/onnx/narrow/conversions.h"
#include "ir/packing.h"

namespace skiff::onnx {
namespace {

bool are_constant(std::initializer_list<Var> operands) {
  return std::all_of(operands.begin(), operands.end(), [](Var x) { return !x || x.constant(); });
}

int64_t bits_attribute(const Call& node) {
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) unsupported("{} bits are not supported", bits);
  return bits;
}

/// uint8 of `shape`, from bytes in which each row of the last axis starts at a new byte, and has
/// room for `stride` codes.
Var unpack_rows(Var bytes, int64_t bits, const Shape& shape, int64_t stride) {
  if (bits == 8 && stride == shape.back()) return reshape(bytes, shape);
  Shape rows = shape;
  rows[rows.rank() - 1] = ceil_div(checked_mul(stride, bits), 8);
  bytes = reshape(bytes, rows);
  require(bytes.dtype() == DType::kUInt8, "expected packed uint8, found {}", bytes.type());
  if (const Tensor known = bytes.constant()) {
    return bytes.builder().constant(unpack_codes(known, {bits}, shape, rows.back() * 8 / bits));
  }
  Vars fields;
  for (int64_t shift = 0; shift < 8; shift += bits) {
    const Var shifted = apply(Fn::kShiftRight, bytes, static_cast<double>(shift));
    fields.push_back(unsqueeze(apply(Fn::kAnd, shifted, (1 << bits) - 1), {-1}));
  }
  return slice(merge_axes(concat(fields, -1), -2, -1), {0}, {shape.back()}, {-1});
}

/// The operands of an op::DequantizeBlocks.
struct BlockWeights {
  op::DequantizeBlocks how;
  Var codes;
  Var scales;
  Var zeros;

  Shape factor_shape() const {
    const auto axis = static_cast<int>(how.axis);
    Shape shape = how.shape;
    shape[axis] = ceil_div(shape[axis], how.block);
    return shape;
  }

  /// ONNX Runtime's way: floats, or packed as the codes are, or else the middle code.
  void set_zeros(Var given) {
    const Shape shape = factor_shape();
    if (!given) {
      zeros = codes.builder().scalar(1 << (how.bits - 1), DType::kUInt8);
    } else {
      zeros = is_float(given.dtype()) ? reshape(given, shape)
                                      : unpack_rows(given, how.bits, shape, shape.back());
    }
  }

  /// For operands that only a run gives. `which` is the block of each position along the axis.
  Var spelt_out(Var which) const {
    const auto spread = [&](Var x) { return x.rank() == 0 ? x : take(x, which, how.axis); };
    const Var values = cast(unpack_rows(codes, how.bits, how.shape, how.stride), scales.dtype());
    return (zeros ? values - spread(cast(zeros, scales.dtype())) : values) * spread(scales);
  }

  Var floats() const {
    Builder& b = codes.builder();
    if (are_constant({codes, scales, zeros})) return b.add(how, {codes, scales, zeros});
    const Var positions = iota(b.integers({how.shape[static_cast<int>(how.axis)]}));
    return spelt_out(positions / b.integers({how.block}));
  }
};

/// An order of the depth in which each block holds rows of one group. Gaps hold `depth`.
struct GroupOrder {
  GroupOrder(const std::vector<int64_t>& groups, int64_t group_count, int64_t block) {
    std::vector<std::vector<int64_t>> members(group_count);
    for (int64_t k = 0; k < std::ssize(groups); ++k) {
      require(groups[k] >= 0 && groups[k] < group_count, "g_idx holds {}, but there are {} blocks",
              groups[k], group_count);
      members[groups[k]].push_back(k);
    }
    for (int64_t group = 0; group < group_count; ++group) {
      rows.resize(round_up(std::ssize(rows), block), std::ssize(groups));
      rows.insert(rows.end(), members[group].begin(), members[group].end());
      blocks.resize(ceil_div(std::ssize(rows), block), group);
    }
  }

  std::vector<int64_t> rows;
  std::vector<int64_t> blocks;  ///< the group of each
};

Tensor reordered_codes(const BlockWeights& weights, const std::vector<int64_t>& rows,
                       int64_t stride) {
  const op::DequantizeBlocks& how = weights.how;
  const int64_t depth = how.shape[1];
  const Tensor old = unpack_codes(weights.codes.constant(), {how.bits}, how.shape, how.stride);
  Tensor codes = Tensor::zeros(DType::kUInt8, {how.shape[0], stride});
  for (int64_t column = 0; column < how.shape[0]; ++column) {
    const uint8_t* from = old.values<uint8_t>().data() + column * depth;
    uint8_t* to = codes.values<uint8_t>().data() + column * stride;
    for (const int64_t k : rows) *to++ = k < depth ? from[k] : 0;
  }
  return pack_codes(codes, how.bits);
}

/// GPTQ's g_idx names the block of each row. This sorts the rows by it, and gives x in that order.
Var sort_by_group(BlockWeights& weights, Var x, const Tensor& groups) {
  op::DequantizeBlocks& how = weights.how;
  const int64_t depth = how.shape[1];
  const GroupOrder order(to_integers(groups), weights.factor_shape()[1], how.block);
  const auto count = std::ssize(order.rows);
  Builder& b = x.builder();
  weights.scales = take(weights.scales, b.integers(order.blocks), 1);
  if (weights.zeros.rank() > 0) weights.zeros = take(weights.zeros, b.integers(order.blocks), 1);
  if (count == depth && std::is_sorted(order.rows.begin(), order.rows.end())) return x;
  const int64_t stride = round_up(count, 8);
  weights.codes = b.constant(reordered_codes(weights, order.rows, stride));
  how.shape[1] = count;
  how.stride = stride;
  if (count > depth) x = b.add(op::Pad{}, {x, b.integers({0, 1}), Var(), b.integers({-1})});
  return take(x, b.integers(order.rows), -1);
}

/// Empty weights stand for a projection that is left out, as an adapter's may be.
Var omitted_projection(const Call& node, int64_t columns) {
  for (const size_t slot : {2, 3, 4}) node.ignore_input(slot);
  const Var shape = concat({dims(node[0], 0, -1), node.builder().integers({columns})}, 0);
  const Var zeros = filled(node.builder(), shape, 0, node[0].dtype());
  return node.optional(5) ? zeros + node[5] : zeros;
}

Var matmul_n_bits(const Call& node) {
  constexpr int64_t kInt8Accuracy = 4;
  const int64_t depth = node.integer("K");
  const int64_t columns = node.integer("N");
  const int64_t block = node.integer("block_size");
  require(depth > 0 && columns > 0 && block > 0, "K, N and block_size must be positive");
  if (node.integer("weight_prepacked", 0) != 0) {
    unsupported("weight_prepacked is not supported: its weights are laid out for one GPU");
  }
  BlockWeights weights{{.shape = {columns, depth},
                        .stride = checked_mul(ceil_div(depth, block), block),
                        .axis = 1,
                        .block = block,
                        .bits = bits_attribute(node),
                        .allows_rounding = node.integer("accuracy_level", 0) == kInt8Accuracy},
                       node[1]};
  if (node[1].type().is_fixed() && node[1].type().bytes() == 0) {
    return omitted_projection(node, columns);
  }
  weights.scales = reshape(node[2], weights.factor_shape());
  weights.set_zeros(node.optional(3));
  const auto product = [&](Var x, Var matrix) {
    return matmul(x, transpose(matrix, {1, 0}), node.optional(5));
  };
  if (!node.optional(4)) return product(node[0], weights.floats());
  const Var groups = slice(flatten(node[4]), {0}, {depth}, {0});
  require(may_equal(groups.size(0), depth), "g_idx needs {} entries, found {}", depth,
          groups.type());
  if (!are_constant({weights.codes, weights.scales, weights.zeros, groups})) {
    return product(node[0], weights.spelt_out(groups));
  }
  weights.floats();  // checks the sizes
  const Var x = sort_by_group(weights, node[0], groups.constant());
  return product(x, weights.floats());
}

/// The codes of a tensor with a byte, four bits or two for each.
BlockWeights blocks_of(const Item& codes, Var scales, Var zeros, int64_t axis, int64_t block) {
  const Type type = codes.packed ? codes.packed->type : codes.tensor.type();
  if (!type.is_fixed()) unsupported("quantised data must have a fixed shape");
  const int along = normalize_axis(axis, type.shape.rank());
  return {{.shape = type.shape,
           .stride = type.shape.back(),
           .axis = along,
           .block = block,
           .bits = codes.packed ? bit_width(type.dtype) : 8,
           .is_signed = carrier_of(type.dtype) == DType::kInt8},
          widened(codes.tensor),
          scales,
          zeros};
}

Var gather_block_quantized(const Call& node) {
  Item data = node.item(0);
  const int64_t bits = bits_attribute(node);
  const int64_t block = node.integer("block_size", 128);
  require(static_cast<bool>(data.tensor), "input 0 is missing");
  require(block > 0, "block_size must be positive");
  const Var zeros = quantized_values(node.item(3));
  const bool has_own_width = is_narrow(data.dtype());
  require(!is_narrow_float(data.dtype()), "expected integer data, found {}", data.dtype());
  if (!are_constant({node[2], zeros})) data = {quantized_values(data)};
  BlockWeights weights = blocks_of(data, node[2], zeros, node.integer("quantize_axis", 1), block);
  if (!has_own_width) {
    op::DequantizeBlocks& how = weights.how;
    how.bits = bits;
    how.shape[how.shape.rank() - 1] = how.stride = checked_mul(how.stride, 8 / bits);
    require(data.tensor.dtype() == DType::kUInt8, "expected data of 4 bits or uint8, found {}",
            data.tensor.type());
    weights.set_zeros(zeros);
  }
  return take(weights.floats(), node[1], node.integer("gather_axis", 0));
}

constexpr OperatorImporter kBlockWeights[] = {
    {"com.microsoft.GatherBlockQuantized", gather_block_quantized},
    {"com.microsoft.MatMulNBits", matmul_n_bits},
};

}  // namespace

Var quantized_values(const Item& item) {
  if (item.is_absent()) return {};
  if (is_narrow_float(item.dtype())) return item.var();
  return item.packed ? item.tensor.builder().constant(item.packed->unpacked())
                     : widened(item.var());
}

bool are_block_weights(const Item& codes, Var scales, Var zero_points) {
  return codes.tensor && size_of(codes.dtype()) == 1 && !is_narrow_float(codes.dtype()) &&
         are_constant({codes.tensor, scales, zero_points});
}

Var dequantize_blocks(const Item& codes, Var scales, Var zero_points, int64_t axis, int64_t block) {
  return blocks_of(codes, scales, zero_points, axis, block).floats();
}

Var cast_to_float(Var x) {
  const Tensor weights = x.constant();
  const bool stays_small = weights && is_float(x.dtype()) && size_of(x.dtype()) == 2 &&
                           x.rank() == 2 && weights.elements() >= kLeastPackedElements;
  if (!stays_small) return cast(x, DType::kFloat32);
  return x.builder().add(op::Dequantize{}, {x, x.builder().scalar(1)});  // which is never folded
}

OperatorImporters block_weight_importers() { return kBlockWeights; }

}  // namespace skiff::onnx
