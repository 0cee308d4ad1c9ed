// A matrix of weights that stays as small as its file had it, in one layout that every CPU kernel
// set reads in place. Packed files hold this layout, so it can never change.
//
// The columns are cut into panels of 16, and the last is filled with zeros. A panel of floats is
// [depth][16]. A panel of integer codes stands for (code - zero) * scale, with a scale and a zero
// for each block of a column's depth:
//
//   scales   [block][16], float16 or float32
//   zeros    [block][16], uint8 or float32; absent if one serves all
//   codes    [block][word][16], from the next multiple of 64 bytes
//
// A word is 32 bits of one column's consecutive codes, the first in the lowest bits. So a cache
// line holds the same few rows of 16 columns, which is whole vectors on any set, and no kernel ever
// sums across a vector. Each block, and the depth of floats, is filled with zeros to 16 rows, or
// else to a multiple of 32.
#pragma once

#include <cstdint>

namespace skiff {

struct PackedMatrix {
  enum class Element : uint8_t { kFloat32, kFloat16, kBFloat16, kUInt8, kUInt4, kUInt2 };
  enum class Zeros : uint8_t { kShared, kBytes, kFloats };

  int64_t depth = 0;
  int64_t columns = 0;
  Element element = Element::kUInt8;
  int64_t block = 0;  ///< from 1 to the depth; floats are one block
  bool half_scales = false;
  Zeros zeros = Zeros::kShared;
  int64_t zero = 0;  ///< the shared one

  bool has_codes() const { return element >= Element::kUInt8; }
  bool operator==(const PackedMatrix&) const = default;
};

inline constexpr int kPanelColumns = 16;

/// Where the parts of a panel lie. Kernels may read the fields, but must call nothing here.
struct PanelLayout : PackedMatrix {
  /// Throws Error if the matrix's fields contradict each other.
  explicit PanelLayout(const PackedMatrix& matrix);

  int bits = 0;  ///< of an element
  int64_t blocks = 0;
  int64_t padded_block = 0;
  int64_t padded_depth = 0;
  /// In bytes, from the start of a panel.
  int64_t zeros_at = 0;
  int64_t elements_at = 0;
  int64_t panel_bytes = 0;
  int64_t bytes = 0;  ///< of all panels
};

/// ONNX's DynamicQuantizeLinear, for a tensor that lies from `least` <= 0 to `most` >= 0.
struct DynamicQuantization {
  static DynamicQuantization of(float least, float most);

  float scale = 1;
  float zero = 0;  ///< a whole number from 0 to 255
};

/// A deeper sum of products of two bytes, each less its zero point, could leave int32.
inline constexpr int64_t kMaxDynamicDepth = 33000;
/// A block whose largest magnitude is below this is rounded to zeros, as 127 over it could
/// overflow.
inline constexpr float kLeastRoundedBlock = 0x1p-100F;

}  // namespace skiff
