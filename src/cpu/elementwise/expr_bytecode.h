// An expression, compiled for the Map interpreter.
//
// An instruction applies one vector kernel to a block of a few hundred elements, so its dispatch is
// paid once for the block, and the values between instructions never leave L1. All are floats:
// booleans are 0 and 1, and other types are converted as they are read and written.
#pragma once

#include <array>
#include <vector>

#include "cpu/kernels/f32/kernels.h"
#include "cpu/view.h"
#include "ir/expr.h"

namespace skiff::cpu {

class ExprBytecode {
 public:
  static constexpr int64_t kBlockFloats = 512;
  /// A term becomes at most two instructions, and each has a register, as has each operand.
  static constexpr int64_t kRegisterBytes =
      sizeof(float) * kBlockFloats * (2 * Expr::kMaxTerms + Expr::kMaxOperands);

  /// Why floats cannot give the expression's exact meaning; null if they can.
  static const char* refuses(const Expr& expr);

  /// The program that does nothing.
  ExprBytecode() = default;
  ExprBytecode(const Expr& expr, const F32Kernels& kernels);

  bool empty() const { return instructions_.empty(); }
  /// Whether an instruction from `first` on reads the operand.
  bool reads(size_t operand, size_t first = 0) const;
  /// Roughly, for one vector.
  int64_t cycles() const;

  /// For an epilogue, these hand the first instruction over to the kernel that makes operand 0.
  /// If it adds another operand to operand 0, this gives that operand's number; else 0.
  size_t leading_addend() const;
  struct Leading {
    Activation activation;
    size_t slopes = 0;  ///< the operand that holds a PReLU's, if it is not 0
  };
  /// If it is an Activation of operand 0, this gives it; else kNone.
  Leading leading_activation() const;
  void drop_leading();

  /// Computes an area into `out`, whose elements have the expression's type. An operand with no
  /// origin stands for what `out` holds.
  void run(const Task& task, std::span<const Grid> operands, const Area& area, void* out,
           int64_t stride) const;

 private:
  struct Argument {
    enum Kind : uint8_t { kOperand, kConstant, kResult } kind = kOperand;
    uint8_t index = 0;

    bool operator==(const Argument&) const = default;
  };
  struct Instruction {
    MapKernel kernel;
    Opcode opcode;  // kCopy for a scalar function
    uint8_t arity;
    std::array<Argument, 3> arguments;
    Activation constants;
  };
  class Compiler;
  struct Cursor;

  void run_block(float* registers, std::span<const Cursor> operands, const Cursor& out, Range rows,
                 Range columns) const;

  /// Whether the rest of the program needs operand 0 only through the first instruction.
  bool leading_is_separable() const { return !empty() && !reads(0, 1); }

  std::vector<Instruction> instructions_;
  std::vector<std::array<float, kMaxLanes>> constants_;
  DType dtype_ = DType::kFloat32;
};

}  // namespace skiff::cpu
