// What a decoder's inputs are for, by the names that Optimum, ONNX Runtime and its GenAI give them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace skiff::decoding {

enum class Role : uint8_t {
  kUnknown,
  kTokens,
  kEmbeddings,
  kPositions,
  kMask,
  kUseCache,  ///< the switch of a file that holds the first step and the later ones
  kTokenCount,
  kPastLength,
  kCache,
  kEncoded,
  kEncoderMask,
  kCrossCache,  ///< the keys or values of the encoder's output
  // No file has these; skiff::Decoder adds them.
  kLength,
  kLogitRows,
};

Role role_of(std::string_view input);

/// "0.key" for both "past_key_values.0.key" and "present.0.key"; empty for what is no cache.
std::string_view cache_key(std::string_view name);

struct StepSizes {
  int64_t batch = 1;
  int64_t tokens = 1;
  int64_t past = 0;
  int64_t encoded = 1;
};

/// The declared shape with those free sizes filled in that the step decides.
Shape input_shape(Role role, const Type& declared, const StepSizes& step);

/// The elements of an input that follow from the sizes alone; false for any other.
Tensor input_from_sizes(Role role, const Type& declared, const StepSizes& step);

/// The axis along which a cache grows.
inline int length_axis(const Shape& cache) { return cache.rank() - 2; }

}  // namespace skiff::decoding
