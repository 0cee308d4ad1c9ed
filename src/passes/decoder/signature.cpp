#include "passes/decoder/signature.h"

#include <numeric>

#include "base/convert.h"

namespace skiff::decoding {
namespace {

struct NamedRole {
  std::string_view name;
  Role role;
};

constexpr NamedRole kRoles[] = {
    {"input_ids", Role::kTokens},
    {"decoder_input_ids", Role::kTokens},
    {"inputs_embeds", Role::kEmbeddings},
    {"position_ids", Role::kPositions},
    {"cache_position", Role::kPositions},
    {"attention_mask", Role::kMask},
    {"decoder_attention_mask", Role::kMask},
    {"use_cache_branch", Role::kUseCache},
    {"num_logits_to_keep", Role::kTokenCount},
    {"logits_to_keep", Role::kTokenCount},
    {"past_sequence_length", Role::kPastLength},
    {"encoder_hidden_states", Role::kEncoded},
    {"encoder_attention_mask", Role::kEncoderMask},
};

/// The axis that counts tokens, and their number.
std::pair<int, int64_t> sequence_of(Role role, const Shape& shape, const StepSizes& step) {
  switch (role) {
    case Role::kTokens:
    case Role::kPositions: return {shape.rank() - 1, step.tokens};
    case Role::kEmbeddings: return {1, step.tokens};
    case Role::kMask: return {shape.rank() - 1, step.past + step.tokens};
    case Role::kCache: return {length_axis(shape), step.past};
    case Role::kEncoded: return {1, step.encoded};
    case Role::kEncoderMask: return {shape.rank() - 1, step.encoded};
    case Role::kCrossCache: return {length_axis(shape), step.encoded};
    default: return {0, 1};
  }
}

}  // namespace

std::string_view cache_key(std::string_view name) {
  for (const std::string_view prefix :
       {"past_key_values.", "present_key_values.", "past.", "present.", "past_", "present_"}) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return {};
}

Role role_of(std::string_view input) {
  for (const auto& [name, role] : kRoles) {
    if (name == input) return role;
  }
  const std::string_view key = cache_key(input);
  if (key.empty()) return Role::kUnknown;
  const auto has = [&](std::string_view word) { return key.find(word) != std::string_view::npos; };
  return has("encoder") || has("cross") ? Role::kCrossCache : Role::kCache;
}

Shape input_shape(Role role, const Type& declared, const StepSizes& step) {
  Shape shape = declared.shape;
  const auto [axis, length] = sequence_of(role, shape, step);
  if (axis < 0 || axis >= shape.rank()) return shape;
  if (shape[axis] == kFree) shape[axis] = length;
  // The batch comes first, or after an axis that stacks keys on values, or kinds of position.
  const int64_t* const end = shape.begin() + std::min(axis, shape.rank() == 4 ? 1 : 2);
  for (int64_t* size = shape.begin(); size != end; ++size) {
    if (*size == kFree) *size = step.batch;
  }
  return shape;
}

Tensor input_from_sizes(Role role, const Type& declared, const StepSizes& step) {
  const Shape shape = input_shape(role, declared, step);
  if (!shape.is_fixed()) return {};
  const auto all = [&](int64_t value) {
    return from_integers(declared.dtype, shape, std::vector<int64_t>(shape.elements(), value));
  };
  switch (role) {
    case Role::kMask:
    case Role::kEncoderMask:
    case Role::kUseCache: return all(1);
    case Role::kTokenCount: return all(step.tokens);
    case Role::kPastLength: return all(step.past);
    case Role::kLength: return all(step.past + step.tokens);
    case Role::kPositions: {
      std::vector<int64_t> positions(shape.elements());
      for (size_t i = 0; i < positions.size(); ++i) {
        positions[i] = step.past + static_cast<int64_t>(i) % step.tokens;
      }
      return from_integers(declared.dtype, shape, positions);
    }
    default: return {};
  }
}

}  // namespace skiff::decoding
