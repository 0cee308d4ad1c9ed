// Weights into and out of the layout of ir/packed_matrix.h, and codes of less than a byte.
#pragma once

#include <array>

#include "base/pages.h"
#include "ir/ops.h"
#include "skiff/tensor.h"

namespace skiff {

/// Integer codes of 2, 4 or 8 bits, one after another from the lowest bits of the first byte.
struct CodeFormat {
  int64_t bits = 8;
  bool is_signed = false;
};

/// Gives each code a byte. In `codes`, a row of the last axis starts every `stride` of them.
Tensor unpack_codes(const Tensor& codes, CodeFormat format, const Shape& shape, int64_t stride);
/// The reverse, from uint8 whose rows fill whole bytes.
Tensor pack_codes(const Tensor& values, int64_t bits);

/// A matrix as some file holds it. Each pair is for the depth, and then for the columns.
struct MatrixSource {
  using Pair = std::array<int64_t, 2>;
  struct Strided {
    Tensor values;
    Pair strides{};  ///< in elements or codes; 0 repeats one
  };

  Pair sizes{};
  Strided elements;  ///< floats or codes
  CodeFormat codes;
  /// The rest is for codes. Scales and zero points, of any type, step by blocks.
  Pair blocks{1, 1};
  Strided scales;
  Strided zeros;  ///< optional

  MatrixSource transposed() const;
  /// The rows that share a scale and a zero point.
  int64_t block() const;
};

/// A smaller matrix of floats, or with a scale for each column, saves too little by being packed.
inline constexpr int64_t kLeastPackedElements = 1 << 16;

struct PackedWeights {
  PackedMatrix matrix;
  Tensor bytes;
};

/// Loses nothing. The source's blocks must not span several columns.
PackedWeights pack_matrix(const MatrixSource& source, Slabs& slabs);

/// Writes the `depth` floats of one column, `stride` apart.
void unpack_column(const PanelLayout& layout, const void* packed, int64_t column, float* out,
                   int64_t stride = 1);
/// float32 [columns, depth]: the table that an op::PackedGather stands for.
Tensor unpack_table(const PackedMatrix& matrix, const Tensor& packed);

/// The MatMul or Conv that the node is but for its rounding, and that operator's weights.
Op unpacked_op(const op::PackedMatMul& product);
Tensor unpack_weights(const op::PackedMatMul& product, const Tensor& packed);

}  // namespace skiff
