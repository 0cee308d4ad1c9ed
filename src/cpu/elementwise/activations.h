// Finds the common activations among an expression's terms, however the exporter spelt them:
// x * clip(x + 3, 0, 6) / 6 and x * clip(x / 6 + 0.5, 0, 1) are the same one instruction.
#pragma once

#include <optional>

#include "cpu/kernels/f32/kernels.h"
#include "ir/expr.h"

namespace skiff::cpu {

struct FoundActivation {
  Opcode opcode;
  uint8_t argument;  ///< a term
  Activation constants;
};

/// The one instruction that gives a float32 term from an earlier one, if there is such.
std::optional<FoundActivation> find_activation(const Expr& expr, uint8_t term);

/// The term `slope`, if this one is select(x < 0, x * slope, x).
std::optional<uint8_t> find_leaky_slope(const Expr& expr, const Term& term);

}  // namespace skiff::cpu
