// The half of the driver seam that spells a kernel's prelude in a shading language. KernelSource
// decides what the prelude says; kernels/common.cl tells what the kernels expect of it.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "ir/ops.h"

namespace skiff::gpu {

/// How a kernel reaches a tensor. Each string is an integer: a literal, or an argument.
struct TensorBinding {
  /// A coordinate is a number of mixed radix, and each digit has a stride.
  struct Digit {
    std::string base;    ///< empty for the most significant
    std::string stride;  ///< empty if it adds nothing
  };
  struct Position {
    std::string origin;
    std::array<std::vector<Digit>, 3> digits;  ///< of n, y and x, the least significant first
  };
  /// A slice is a texel, an aligned vector in a buffer, or four elements that are moved singly.
  enum class Mode : uint8_t { kImage, kVector, kElements };

  std::string_view name;
  DType dtype;
  bool writing;
  bool broadcast;  ///< every lane reads the first
  Mode mode;
  Position start;           ///< an element of a buffer, or a column of an image
  Position row;             ///< of an image
  std::string lane_stride;  ///< in an image, that of a whole slice
  std::string lane_count;   ///< along the whole axis, for kElements
};

enum class Builtin : uint8_t { kLocalId, kLocalSize, kGroupId, kGroupCount };

/// Memory becomes a kernel's parameters in the order in which it is declared.
class PreludeWriter {
 public:
  virtual ~PreludeWriter() = default;

  /// These return text for define().
  virtual std::string argument(size_t index) const = 0;
  virtual std::string float_from_bits(std::string_view bits) const = 0;
  virtual std::string builtin(Builtin which, size_t axis) const = 0;
  virtual std::string_view type_name(DType dtype) const = 0;
  /// The function that rounds four floats to the nearest integers that the type holds.
  virtual std::string saturating_cast(DType dtype) const = 0;
  /// What a reduction starts from, in float32, int64 or uint64.
  virtual std::string_view identity(op::Reduce::Kind kind, DType dtype) const = 0;

  virtual void define(std::string_view name, std::string_view text) = 0;
  virtual void enable_half_arithmetic() = 0;
  virtual void declare_tensor(const TensorBinding& tensor) = 0;
  virtual void declare_bytes(std::string_view name, bool writing) = 0;
  virtual void declare_status() = 0;
  /// Slices of the type that a macro names; of floats if there is none.
  virtual void declare_local(std::string_view lane_type) = 0;

  virtual void define_load(const TensorBinding& tensor) = 0;
  /// Lanes from `kept_lanes` on, if that is given, store as zero.
  virtual void define_store(const TensorBinding& tensor, std::string_view kept_lanes,
                            bool reports_overflow) = 0;
  /// Operand i is the tensor called `name` + i, but with a `first_operand` of 1, operand 0 is a
  /// parameter. `refines_quotients` is for a device that cannot round them correctly.
  virtual void define_function(std::string_view name, const Expr& expr, size_t first_operand,
                               std::span<const DType> operands, bool refines_quotients) = 0;

  /// With `fixed_groups`, LANES, ROWS and SPLIT are constants.
  virtual std::string finish(size_t number_vectors, bool fixed_groups) = 0;
};

}  // namespace skiff::gpu
