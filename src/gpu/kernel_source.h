// Decides the prelude that fits a kernel file to one dispatch, and collects the arguments. The
// driver's PreludeWriter spells it.
//
// A number reaches a kernel under its name in one of two ways: compiled in, which runs fastest, or
// as an argument, which lets many dispatches and shapes share one program. The kernel cannot tell.
#pragma once

#include "gpu/dispatch.h"
#include "gpu/target.h"

namespace skiff::gpu {

/// An expression with the tensors that it reads.
struct BoundExpr {
  Expr expr;
  std::vector<Accessor> operands;
};

/// What the kernels call a spatial axis.
inline char axis_letter(int axis, int spatial_rank) { return "XYZ"[spatial_rank - 1 - axis]; }

class KernelSource {
 public:
  KernelSource(const GpuTarget& target, const Variant& variant,
               std::vector<std::string_view> files);

  /// For the text of a define() that depends on the shading language.
  const PreludeWriter& dialect() const { return *writer_; }
  void define(std::string_view name, std::string_view text) { writer_->define(name, text); }
  void multiplies_halves() { writer_->enable_half_arithmetic(); }
  /// Always compiled in.
  void constant(std::string_view name, int64_t value);
  /// Takes few values, as a window's size does: compiled in, unless programs must be few.
  void setting(std::string_view name, int64_t value);
  bool bakes_settings() const { return !target_.family().few_programs; }
  /// Compiled in for a baked variant.
  void size(std::string_view name, int64_t value);
  /// Never compiled in, as it changes with the batch.
  void count(std::string_view name, int64_t value);
  void real(std::string_view name, float value);
  /// KERNEL_Y, STRIDE_Y, DILATION_Y, PAD_Y and the same for X and Z, after a prefix.
  void window(std::string_view prefix, const Window& window, bool with_baked_strides = false);
  /// IN_HEIGHT, IN_WIDTH and VOLUME, and for a volume IN_DEPTH and OUT_PLANE_HEIGHT.
  void slides_over(const Shape& input, const Shape& output);

  /// For LOAD(name, ...). Also gives name_value, its type, and for a buffer name_at(n, y, x).
  void reads(std::string_view name, const Accessor& access);
  /// For STORE(output, ...).
  void writes(const Accessor& access);
  /// For STORE(name, ...), of a second result.
  void also_writes(std::string_view name, const Accessor& access);
  /// A buffer as plain bytes.
  void points_to(std::string_view name, Storage* storage, bool writing = false);
  /// Local memory called `shared`: slices of floats, or of the type that a macro names.
  void shares(int64_t bytes, std::string_view lane_type = "");
  /// For REPORT_OVERFLOW and REPORT_BAD_INDEX.
  void reports();

  /// name(ARGUMENTS, n, y, x, s), which loads all its operands.
  void map(std::string_view name, const BoundExpr& function);
  /// name(ARGUMENTS, value, n, y, x, s), where `value` is operand 0. An empty one returns it.
  void epilogue(std::string_view name, const BoundExpr& function);

  /// The pixels that one work item of over_output() takes; one, unless this is called.
  void covers(int64_t rows, int64_t columns) { item_ = {rows, columns}; }

  /// Compiles in LANES, ROWS and SPLIT, as a baked variant does.
  void fixes_group() { fixed_group_ = true; }

  /// These finish the source. One work item for each slice of each pixel, for FIND_ITEM.
  Launch over_items(int64_t images, int64_t height, int64_t width, int64_t slices);
  /// The same with the sizes of the tensor that writes() was given.
  Launch over_output();
  Launch over_groups(const std::array<int64_t, 3>& groups);

 private:
  std::string argument(int64_t value);
  std::string number(int64_t value);
  TensorBinding::Position position(std::string origin, const Accessor& access,
                                   int64_t (*part)(int64_t));
  TensorBinding declare(std::string_view name, const Accessor& access, bool writing);
  void function(std::string_view name, const BoundExpr& function, size_t first_operand);

  const GpuTarget& target_;
  Variant variant_;
  bool fixed_group_;
  Launch launch_;
  std::unique_ptr<PreludeWriter> writer_;
  std::string_view shared_type_;
  Accessor output_;
  std::array<int64_t, 2> item_{1, 1};
};

}  // namespace skiff::gpu
