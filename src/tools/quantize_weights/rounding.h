// Rounds a matrix of floats to unsigned codes about a fixed zero point: the middle code.
#pragma once

#include "skiff/tensor.h"

namespace skiff::tools::quantizer {

struct RoundedMatrix {
  Tensor codes;      ///< uint8 [rows, blocks * block], a byte for each
  Tensor scales;     ///< float32 [rows, blocks]
  double error = 0;  ///< the root mean square of the change, over that of the weights
};

/// Each `block` of a row of finite floats gets its own scale.
RoundedMatrix round_rows(const Tensor& rows, int64_t block, int bits);

}  // namespace skiff::tools::quantizer
