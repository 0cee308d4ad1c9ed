// The names of op::Rnn's operands, for its shape rule and its kernels: `using enum rnn::Slot`.
#pragma once

#include <cstdint>

namespace skiff::rnn {

enum Slot : uint8_t {
  kX,
  kInputWeights,
  kHiddenWeights,
  kBias,
  kLengths,
  kFirstHidden,
  kFirstCell,
  kPeepholes,
};

}  // namespace skiff::rnn
