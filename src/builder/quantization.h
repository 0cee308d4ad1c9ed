// Dynamic quantisation, spelt out.
#pragma once

#include "builder/builder.h"

namespace skiff {

/// Quantises x to uint8 over its own range. Returns that, the scale and the zero point.
Vars quantize_dynamically(Var x);
/// The same, dequantised again.
Var round_dynamically(Var x);

}  // namespace skiff
