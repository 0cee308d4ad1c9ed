// Where things lie in a file: the header, and the field numbers of the index's messages.
// Files outlive releases, so nothing here may change its meaning.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

namespace skiff::native {

static_assert(std::endian::native == std::endian::little);

/// As in PNG, a transfer that takes the file for text spoils it.
inline constexpr std::array<char, 8> kMagic{'\x89', 'S', 'K', 'I', 'F', 'F', '\r', '\n'};
inline constexpr uint64_t kVersion = 1;
inline constexpr int64_t kTensorAlignment = 64;

/// The index follows it, and then the tensors' bytes.
struct Header {
  std::array<char, 8> magic = kMagic;
  uint64_t version = kVersion;
  uint64_t file_bytes = 0;
  uint64_t index_bytes = 0;
  uint64_t index_checksum = 0;
};
static_assert(sizeof(Header) == 40);

// NOLINTBEGIN(performance-enum-size, cppcoreguidelines-use-enum-class)
// clang-format off
struct IndexField { enum { kTensor = 1, kGraph, kInput, kOutput, kMetadata, kLayer, kFp32Layer }; };
struct PortField { enum { kDType = 1, kShape, kName }; };
struct TensorField { enum { kDType = 1, kShape, kOffset, kChecksum, kScaleAxis }; };
struct PairField { enum { kKey = 1, kValue }; };
struct GraphField { enum { kInput = 1, kConstants, kNode, kOutputs }; };
struct NodeField { enum { kOperator = 1, kName, kInputs, kOutputCount, kAttribute }; };
struct AttributeField { enum { kName = 1, kIntegers, kReal, kText, kExpression, kGraph, kCustom }; };
struct CustomField { enum { kOperator = 1, kInput, kOutput, kSetting }; };
struct SettingField { enum { kName = 1, kTensor, kText, kTexts }; };
struct ExpressionField { enum { kTerm = 1 }; };
struct TermField { enum { kFunction = 1, kDType, kArguments, kValue }; };
// clang-format on
// NOLINTEND(performance-enum-size, cppcoreguidelines-use-enum-class)

}  // namespace skiff::native
