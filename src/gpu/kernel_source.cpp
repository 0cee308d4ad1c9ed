#include "gpu/kernel_source.h"

#include <bit>

#include "base/math.h"

namespace skiff::gpu {
namespace {

/// Joins the runs that are contiguous, and drops those of size 1 unless nothing else is left.
AxisRuns joined(const AxisRuns& runs) {
  AxisRuns result;
  for (const AxisRun& run : runs) {
    if (result.empty()) {
      result.push_back(run);
    } else if (run.size > 1) {
      AxisRun& outer = result.back();
      if (outer.size == 1 || outer.stride == run.size * run.stride) {
        outer = {outer.size * run.size, run.stride};
      } else {
        result.push_back(run);
      }
    }
  }
  return result;
}

int64_t total_size(const AxisRuns& runs) {
  int64_t size = 1;
  for (const AxisRun& run : runs) size *= run.size;
  return size;
}

/// Whether whole slices may be moved at once. Skiff's own buffers end on a whole slice.
bool moves_as_vector(const Accessor& access, bool writing) {
  const Storage::Kind kind = access.storage->kind;
  const bool own = kind == Storage::Kind::kBuffer || kind == Storage::Kind::kConstant;
  return access.is_aligned(4) && access.storage->dtype != DType::kBFloat16 &&
         (access.lanes.size % 4 == 0 || (writing ? access.padded : own));
}

/// Whether the last bit of a quotient can decide a rounding, as it does in quantisation.
bool needs_exact_division(const Expr& expr) {
  bool divides = false;
  for (const Term& term : expr.terms) {
    divides = divides || (term.fn == Fn::kDiv && is_float(term.dtype));
    const bool rounds = term.fn == Fn::kRound || term.fn == Fn::kFloor || term.fn == Fn::kCeil;
    if (divides && (rounds || !is_float(term.dtype))) return true;
  }
  return false;
}

}  // namespace

KernelSource::KernelSource(const GpuTarget& target, const Variant& variant,
                           std::vector<std::string_view> files)
    : target_(target),
      variant_(variant),
      fixed_group_(variant.baked != 0),
      writer_(target.context->make_prelude()) {
  launch_.source.files = std::move(files);
  launch_.source.native_halves = target.half && target.family().half_arithmetic;
}

void KernelSource::constant(std::string_view name, int64_t value) {
  define(name, "(" + std::to_string(value) + ")");
}

void KernelSource::setting(std::string_view name, int64_t value) {
  bakes_settings() ? constant(name, value) : size(name, value);
}

void KernelSource::size(std::string_view name, int64_t value) { define(name, number(value)); }

void KernelSource::count(std::string_view name, int64_t value) { define(name, argument(value)); }

void KernelSource::real(std::string_view name, float value) {
  define(name, writer_->float_from_bits(argument(std::bit_cast<int32_t>(value))));
}

void KernelSource::window(std::string_view prefix, const Window& window, bool with_baked_strides) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    const auto name = [&](std::string_view word) {
      return skiff::format("{}{}_{}", prefix, word, axis_letter(axis, window.rank()));
    };
    setting(name("KERNEL"), window.kernel[axis]);
    setting(name("DILATION"), window.dilations[axis]);
    with_baked_strides ? setting(name("STRIDE"), window.strides[axis])
                       : size(name("STRIDE"), window.strides[axis]);
    size(name("PAD"), window.pads_begin[axis]);
  }
}

void KernelSource::slides_over(const Shape& input, const Shape& output) {
  const int rank = input.rank();
  constant("VOLUME", rank == 5);
  size("IN_HEIGHT", input[rank - 2]);
  size("IN_WIDTH", input[rank - 1]);
  if (rank == 5) {
    size("IN_DEPTH", input[2]);
    size("OUT_PLANE_HEIGHT", output[3]);
  }
}

std::string KernelSource::argument(int64_t value) {
  launch_.numbers.push_back(static_cast<int32_t>(value));
  return writer_->argument(launch_.numbers.size() - 1);
}

std::string KernelSource::number(int64_t value) {
  return variant_.baked != 0 ? skiff::format("({})", static_cast<int32_t>(value)) : argument(value);
}

/// Takes the coordinates to a position, by one `part` of each stride.
TensorBinding::Position KernelSource::position(std::string origin, const Accessor& access,
                                               int64_t (*part)(int64_t)) {
  TensorBinding::Position result{std::move(origin)};
  const AxisRuns* const coordinates[] = {&access.n, &access.y, &access.x};
  for (size_t coordinate = 0; coordinate < 3; ++coordinate) {
    const AxisRuns runs = joined(*coordinates[coordinate]);
    for (size_t i = runs.size(); i-- > 0;) {
      const int64_t stride = part(runs[i].stride);
      result.digits[coordinate].push_back(
          {i > 0 ? number(runs[i].size) : "",
           stride != 0 || !access.storage->is_image() ? number(stride) : ""});
    }
  }
  return result;
}

TensorBinding KernelSource::declare(std::string_view name, const Accessor& access, bool writing) {
  using Mode = TensorBinding::Mode;
  launch_.storages.push_back(access.storage);
  TensorBinding tensor{name, access.storage->dtype, writing, access.lanes.stride == 0 && !writing,
                       access.storage->is_image()         ? Mode::kImage
                       : moves_as_vector(access, writing) ? Mode::kVector
                                                          : Mode::kElements};
  if (tensor.mode == Mode::kImage) {
    const auto across = [](int64_t stride) { return stride % kImageRow; };
    const auto down = [](int64_t stride) { return stride / kImageRow; };
    tensor.start = position(number(across(access.offset)), access, across);
    tensor.lane_stride = number(access.lanes.stride);
    tensor.row = position(number(down(access.offset)), access, down);
  } else {
    launch_.offsets.emplace_back(launch_.numbers.size(), access.storage);
    tensor.start = position(argument(access.offset), access, [](int64_t stride) { return stride; });
  }
  if (tensor.mode == Mode::kElements && !tensor.broadcast) {
    tensor.lane_stride = number(access.lanes.stride);
    tensor.lane_count = number(access.lanes.size);
  }
  writer_->declare_tensor(tensor);
  return tensor;
}

void KernelSource::reads(std::string_view name, const Accessor& access) {
  writer_->define_load(declare(name, access, false));
}

void KernelSource::writes(const Accessor& access) {
  output_ = access;
  also_writes("output", access);
}

void KernelSource::also_writes(std::string_view name, const Accessor& access) {
  const TensorBinding tensor = declare(name, access, true);
  const bool ragged = access.lanes.size % 4 != 0 || target_.family().few_programs;
  const std::string kept_lanes = ragged ? number(access.lanes.size) : "";
  if (access.storage->narrowed) reports();
  writer_->define_store(tensor, kept_lanes, access.storage->narrowed);
}

void KernelSource::points_to(std::string_view name, Storage* storage, bool writing) {
  launch_.storages.push_back(storage);
  writer_->declare_bytes(name, writing);
}

void KernelSource::shares(int64_t bytes, std::string_view lane_type) {
  launch_.local_bytes = bytes;
  shared_type_ = lane_type;
}

void KernelSource::reports() {
  if (launch_.mark) return;
  launch_.storages.push_back(nullptr);
  writer_->declare_status();
  launch_.mark = launch_.numbers.size();
  count("STEP_MARK", 0);
}

void KernelSource::function(std::string_view name, const BoundExpr& function,
                            size_t first_operand) {
  Expr expr = function.expr;
  if (expr.empty()) expr.input(0, DType::kFloat32);
  const bool exact = needs_exact_division(expr);
  launch_.source.exact_division |= exact && target_.device.exact_division;

  std::vector<DType> types;
  for (const Accessor& operand : function.operands) {
    reads(skiff::format("{}{}", name, first_operand + types.size()), operand);
    types.push_back(operand.storage->dtype);
  }
  writer_->define_function(name, expr, first_operand, types,
                           exact && !target_.device.exact_division);
}

void KernelSource::map(std::string_view name, const BoundExpr& map) { function(name, map, 0); }

void KernelSource::epilogue(std::string_view name, const BoundExpr& epilogue) {
  function(name, epilogue, 1);
}

Launch KernelSource::over_items(int64_t images, int64_t height, int64_t width, int64_t slices) {
  const int64_t items = images * height * width * slices;
  count("ITEMS", items);
  size("HEIGHT", height);
  size("WIDTH", width);
  size("SLICES", slices);
  constant("COLUMNS_FIRST", output_.storage != nullptr && output_.storage->is_image());
  return over_groups({ceil_div(items, variant_.lanes), 1, 1});
}

Launch KernelSource::over_output() {
  return over_items(total_size(output_.n), ceil_div(total_size(output_.y), item_[0]),
                    ceil_div(total_size(output_.x), item_[1]), slices_of(output_.lanes.size));
}

Launch KernelSource::over_groups(const std::array<int64_t, 3>& groups) {
  const std::pair<std::string_view, int64_t> sides[] = {
      {"LANES", variant_.lanes}, {"ROWS", variant_.rows}, {"SPLIT", variant_.split}};
  for (size_t axis = 0; axis < 3; ++axis) {
    const auto& [name, side] = sides[axis];
    launch_.grid.local[axis] = static_cast<size_t>(side);
    launch_.grid.global[axis] = static_cast<size_t>(side * groups[axis]);
    fixed_group_ || (axis == 2 && side == 1)
        ? constant(name, side)
        : define(name, writer_->builtin(Builtin::kLocalSize, axis));
  }
  define("PART", variant_.split > 1 ? writer_->builtin(Builtin::kLocalId, 2) : "0");

  if (launch_.local_bytes > 0) writer_->declare_local(shared_type_);
  launch_.numbers.resize(round_up(std::ssize(launch_.numbers), kNumbersInVector));
  launch_.source.prelude = writer_->finish(launch_.numbers.size() / kNumbersInVector, fixed_group_);
  return std::move(launch_);
}

}  // namespace skiff::gpu
