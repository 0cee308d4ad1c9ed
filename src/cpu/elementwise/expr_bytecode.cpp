#include "cpu/elementwise/expr_bytecode.h"

#include <cmath>
#include <utility>

#include "cpu/elementwise/activations.h"
#include "cpu/elementwise/scalar_functions.h"

namespace skiff::cpu {
namespace {

/// With booleans as 0 and 1, logic is arithmetic.
constexpr std::pair<Fn, Opcode> kOpcodes[] = {
    {Fn::kAdd, Opcode::kAdd},     {Fn::kMul, Opcode::kMul},
    {Fn::kSub, Opcode::kSub},     {Fn::kDiv, Opcode::kDiv},
    {Fn::kMin, Opcode::kMin},     {Fn::kMax, Opcode::kMax},
    {Fn::kNeg, Opcode::kNeg},     {Fn::kAbs, Opcode::kAbs},
    {Fn::kSign, Opcode::kSign},   {Fn::kFloor, Opcode::kFloor},
    {Fn::kCeil, Opcode::kCeil},   {Fn::kRound, Opcode::kRound},
    {Fn::kSqrt, Opcode::kSqrt},   {Fn::kExp, Opcode::kExp},
    {Fn::kTanh, Opcode::kTanh},   {Fn::kSigmoid, Opcode::kSigmoid},
    {Fn::kErf, Opcode::kErf},     {Fn::kIsNan, Opcode::kIsNan},
    {Fn::kEqual, Opcode::kEqual}, {Fn::kLessEqual, Opcode::kLessEqual},
    {Fn::kLess, Opcode::kLess},   {Fn::kSelect, Opcode::kSelect},
    {Fn::kAnd, Opcode::kMin},     {Fn::kOr, Opcode::kMax},
    {Fn::kNot, Opcode::kIsZero},  {Fn::kXor, Opcode::kNotEqual},
};

std::optional<Opcode> find_opcode(Fn fn) {
  for (const auto& [key, opcode] : kOpcodes) {
    if (key == fn) return opcode;
  }
  return std::nullopt;
}

/// Whether a float holds the term's value without rounding.
bool is_exact(const Expr& expr, const Term& term) {
  if (term.dtype == DType::kFloat32 || size_of(term.dtype) <= 2) return true;
  if (term.fn == Fn::kCast) return expr.terms[term.args[0]].dtype == DType::kBool;
  return term.fn == Fn::kConstant && !is_float(term.dtype) && std::abs(term.value) < 0x1p24;
}

bool floats_suffice(const Expr& expr, const Term& term) {
  if (term.fn == Fn::kInput || term.fn == Fn::kConstant) return true;
  const auto argument = [&](int i) -> const Term& { return expr.terms[term.args[i]]; };
  const auto exact = [&](int i) { return is_exact(expr, argument(i)); };
  // Rounding keeps the order of an integer and a small one.
  const auto small_integer = [&](int i) { return exact(i) && !is_float(argument(i).dtype); };
  const DType from = argument(0).dtype;
  switch (term.fn) {
    case Fn::kCast:
      return term.dtype == DType::kFloat32 || from == DType::kBool ||
             (term.dtype == DType::kBool && from != DType::kFloat64) ||
             (&term == &expr.terms.back() && exact(0));
    case Fn::kEqual:
    case Fn::kLess:
    case Fn::kLessEqual: return (exact(0) && exact(1)) || small_integer(0) || small_integer(1);
    case Fn::kSelect: return exact(1) && exact(2);
    case Fn::kNot:
    case Fn::kAnd:
    case Fn::kOr:
    case Fn::kXor: return from == DType::kBool;
    default: return from == DType::kFloat32;
  }
}

/// Rows so short, as of a box's coordinates, leave most lanes idle. Such a block is turned, and
/// computed as one long row.
bool has_short_rows(int64_t rows, int64_t columns) { return columns < 4 && rows >= 16; }

}  // namespace

/// An operand or the result, from the corner of an area.
struct ExprBytecode::Cursor {
  std::byte* data;
  DType dtype;
  int64_t row_stride;
  int64_t column_stride;

  static Cursor of(const Task& task, const Grid& grid, const Area& area) {
    Cursor cursor{task.at<std::byte>(grid.origin), grid.dtype, grid.row_stride, grid.column_stride};
    cursor.data += grid.offset(area.batch, area.rows.first, area.columns.first) * cursor.element();
    return cursor;
  }

  /// Whether kernels can use it as it lies.
  bool is_direct() const { return dtype == DType::kFloat32 && column_stride == 1; }
  int64_t element() const {
    return dtype == DType::kFloat32 ? 4 : static_cast<int64_t>(size_of(dtype));
  }
  void* at(int64_t row, int64_t column) const {
    return data + (row * row_stride + column * column_stride) * element();
  }

  /// A block of it, converted into `spare` if it has to be.
  Source read(Range rows, Range columns, float* spare) const {
    if (is_direct()) return {static_cast<float*>(at(rows.first, columns.first)), row_stride};
    // A value that fills its row is written out for one vector only.
    const bool repeats = column_stride == 0 && columns.count >= kMaxLanes;
    const int64_t count = repeats ? kMaxLanes : columns.count;
    for (int64_t row = 0; row < rows.count; ++row) {
      const void* from = at(rows.first + row, columns.first);
      if (repeats && dtype == DType::kFloat32) {
        std::fill_n(spare + row * kMaxLanes, kMaxLanes, *static_cast<const float*>(from));
      } else {
        read_floats(dtype, from, column_stride, count, spare + row * count);
      }
    }
    return {spare, count, repeats ? 0 : 1};
  }

  /// A block of it in `spare`, column after column.
  Source read_columns(Range rows, Range columns, float* spare) const {
    for (int64_t i = 0; i < columns.count; ++i) {
      read_floats(dtype, at(rows.first, columns.first + i), row_stride, rows.count,
                  spare + i * rows.count);
    }
    return {spare};
  }
};

/// Emits what the result needs, from the result backwards, so terms inside a pattern cost nothing.
class ExprBytecode::Compiler {
 public:
  Compiler(const Expr& expr, const F32Kernels& kernels, ExprBytecode& program)
      : expr_(expr), kernels_(kernels), program_(program) {
    for (const Term& term : expr.terms) {
      const int arity = term.fn == Fn::kInput ? 0 : info(term.fn).arity;
      for (int i = 0; i < arity; ++i) ++readers_[term.args[i]];
    }
  }

  void compile() {
    const Argument result = value_of(static_cast<uint8_t>(expr_.terms.size() - 1));
    if (result.kind != Argument::kResult) emit(Opcode::kCopy, {result});
  }

 private:
  Argument value_of(uint8_t term) {
    if (!values_[term]) values_[term] = translate(term);
    return *values_[term];
  }

  Argument translate(uint8_t index) {
    const Term& term = expr_.terms[index];
    if (term.fn == Fn::kInput) return {Argument::kOperand, term.args[0]};
    if (term.fn == Fn::kConstant) {
      program_.constants_.emplace_back().fill(static_cast<float>(term.value));
      return {Argument::kConstant, static_cast<uint8_t>(program_.constants_.size() - 1)};
    }
    if (const auto found = find_activation(expr_, index)) {
      return emit(found->opcode, {value_of(found->argument)}, found->constants);
    }
    if (const auto shortcut = translate_shortcut(term)) return *shortcut;

    Instruction instruction{find_scalar_kernel(term.fn), Opcode::kCopy,
                            static_cast<uint8_t>(info(term.fn).arity)};
    for (int i = 0; i < instruction.arity; ++i) instruction.arguments[i] = value_of(term.args[i]);
    if (const auto opcode = find_opcode(term.fn)) {
      instruction.opcode = *opcode;
      instruction.kernel = kernels_.map.find(*opcode);
    }
    return emit(instruction);
  }

  std::optional<Argument> translate_shortcut(const Term& term) {
    if (term.fn == Fn::kCast) {
      const Argument x = value_of(term.args[0]);
      return term.dtype == DType::kBool ? emit(Opcode::kIsNonZero, {x}) : x;
    }
    if (const auto slope = find_leaky_slope(expr_, term)) {
      return emit(Opcode::kLeaky, {value_of(term.args[2]), value_of(*slope)});
    }
    for (int side = 0; side < 2 && term.fn == Fn::kAdd; ++side) {
      const uint8_t index = term.args[side];
      const Term& product = expr_.terms[index];
      if (product.fn != Fn::kMul || readers_[index] > 1 || find_activation(expr_, index)) continue;
      return emit(Opcode::kMulAdd, {value_of(product.args[0]), value_of(product.args[1]),
                                    value_of(term.args[1 - side])});
    }
    const Term& power = expr_.terms[term.args[1]];
    if (term.fn == Fn::kPow && power.fn == Fn::kConstant &&
        (power.value == 2 || power.value == 3)) {
      const Argument x = value_of(term.args[0]);
      const Argument square = emit(Opcode::kMul, {x, x});
      return power.value == 2 ? square : emit(Opcode::kMul, {square, x});
    }
    return std::nullopt;
  }

  Argument emit(Opcode opcode, std::initializer_list<Argument> arguments,
                const Activation& constants = {}) {
    Instruction instruction{
        kernels_.map.find(opcode), opcode, static_cast<uint8_t>(arguments.size()), {}, constants};
    std::copy(arguments.begin(), arguments.end(), instruction.arguments.begin());
    return emit(instruction);
  }

  Argument emit(const Instruction& instruction) {
    program_.instructions_.push_back(instruction);
    return {Argument::kResult, static_cast<uint8_t>(program_.instructions_.size() - 1)};
  }

  const Expr& expr_;
  const F32Kernels& kernels_;
  ExprBytecode& program_;
  std::array<std::optional<Argument>, Expr::kMaxTerms> values_;
  std::array<uint8_t, Expr::kMaxTerms> readers_{};
};

const char* ExprBytecode::refuses(const Expr& expr) {
  if (expr.terms.size() > Expr::kMaxTerms) return "the expression is too long";
  bool suffice = expr.empty() || expr.terms.back().fn == Fn::kCast ||
                 expr.terms.back().fn == Fn::kSelect || is_exact(expr, expr.terms.back());
  for (const Term& term : expr.terms) suffice = suffice && floats_suffice(expr, term);
  return suffice ? nullptr : "the CPU kernel does arithmetic only in float32";
}

ExprBytecode::ExprBytecode(const Expr& expr, const F32Kernels& kernels) {
  if (expr.empty()) return;
  dtype_ = expr.dtype();
  Compiler(expr, kernels, *this).compile();
}

int64_t ExprBytecode::cycles() const {
  int64_t total = 0;
  for (const Instruction& instruction : instructions_) {
    const Opcode code = instruction.opcode;
    const bool slow = (code >= Opcode::kSqrt && code <= Opcode::kSigmoid) || code >= Opcode::kSwish;
    total += slow ? 12 : 3;
  }
  return total;
}

bool ExprBytecode::reads(size_t operand, size_t first) const {
  const Argument wanted{Argument::kOperand, static_cast<uint8_t>(operand)};
  for (size_t i = first; i < instructions_.size(); ++i) {
    const auto* arguments = instructions_[i].arguments.data();
    if (std::count(arguments, arguments + instructions_[i].arity, wanted) > 0) return true;
  }
  return false;
}

size_t ExprBytecode::leading_addend() const {
  if (!leading_is_separable() || instructions_[0].opcode != Opcode::kAdd) return 0;
  const auto& [first, second, unused] = instructions_[0].arguments;
  if (first.kind != Argument::kOperand || second.kind != Argument::kOperand) return 0;
  return first.index == 0 ? second.index : second.index == 0 ? first.index : 0;
}

ExprBytecode::Leading ExprBytecode::leading_activation() const {
  if (!leading_is_separable() || instructions_[0].arguments[0] != Argument{}) return {};
  const Instruction& first = instructions_[0];
  if (first.opcode != Opcode::kLeaky) return {first.constants};
  const auto [kind, index] = first.arguments[1];
  if (kind == Argument::kConstant)
    return {{.kind = Activation::kLeaky, .scale = constants_[index][0]}};
  return index != 0 ? Leading{{Activation::kLeaky}, index} : Leading{};
}

void ExprBytecode::drop_leading() {
  instructions_.erase(instructions_.begin());
  for (Instruction& instruction : instructions_) {
    for (Argument& argument : instruction.arguments) {
      if (argument.kind == Argument::kResult && argument.index-- == 0) argument = {};
    }
  }
}

void ExprBytecode::run_block(float* registers, std::span<const Cursor> operands, const Cursor& out,
                             Range rows, Range columns) const {
  const bool turned = has_short_rows(rows.count, columns.count);
  std::array<Source, Expr::kMaxOperands> inputs;
  for (size_t i = 0; i < operands.size(); ++i, registers += kBlockFloats) {
    inputs[i] = turned ? operands[i].read_columns(rows, columns, registers)
                       : operands[i].read(rows, columns, registers);
  }
  Patch patch = turned ? Patch{registers, 0, 1, rows.count * columns.count}
                       : Patch{registers, columns.count, rows.count, columns.count};
  for (const Instruction& instruction : instructions_) {
    std::array<Source, 3> sources;
    for (int i = 0; i < instruction.arity; ++i) {
      const auto [kind, index] = instruction.arguments[i];
      switch (kind) {
        case Argument::kOperand: sources[i] = inputs[index]; break;
        case Argument::kConstant: sources[i] = {constants_[index].data(), 0, 0}; break;
        case Argument::kResult:
          sources[i] = {registers + index * kBlockFloats, columns.count};
          break;
      }
    }
    patch.out = registers + (&instruction - instructions_.data()) * kBlockFloats;
    if (&instruction == &instructions_.back() && out.is_direct() && !turned) {
      patch.out = static_cast<float*>(out.at(rows.first, columns.first));
      patch.stride = out.row_stride;
    }
    instruction.kernel(sources.data(), instruction.constants, patch);
  }
  for (int64_t i = 0; i < columns.count && turned; ++i) {
    write_floats(patch.out + i * rows.count, rows.count, dtype_,
                 out.at(rows.first, columns.first + i), out.row_stride);
  }
  for (int64_t row = 0; row < rows.count && !out.is_direct() && !turned; ++row) {
    write_floats(patch.out + row * patch.stride, columns.count, dtype_,
                 out.at(rows.first + row, columns.first), 1);
  }
}

void ExprBytecode::run(const Task& task, std::span<const Grid> operands, const Area& area,
                       void* out, int64_t stride) const {
  if (empty()) return;
  const Cursor result{static_cast<std::byte*>(out), dtype_, stride, 1};
  std::array<Cursor, Expr::kMaxOperands> all;
  const std::span cursors(all.data(), operands.size());
  int64_t rows = area.rows.count;
  int64_t columns = area.columns.count;
  bool needs_registers = instructions_.size() > 1 || !result.is_direct();
  bool gapless = stride == columns;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Cursor& cursor = cursors[i] =
        operands[i].origin ? Cursor::of(task, operands[i], area) : result;
    needs_registers = needs_registers || !cursor.is_direct();
    gapless = gapless && cursor.row_stride == columns * cursor.column_stride;
  }
  if (gapless) columns *= std::exchange(rows, 1);
  needs_registers = needs_registers || has_short_rows(rows, columns);

  const int64_t width = needs_registers ? std::min(columns, kBlockFloats) : columns;
  const int64_t height = needs_registers ? kBlockFloats / width : rows;
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t column = 0; column < columns; column += width) {
      run_block(task.registers, cursors, result, {row, std::min(height, rows - row)},
                {column, std::min(width, columns - column)});
    }
  }
}

}  // namespace skiff::cpu
