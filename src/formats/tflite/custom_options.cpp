#include "formats/tflite/custom_options.h"

#include <flatbuffers/flexbuffers.h>

#include <cstring>

#include "base/error.h"
#include "skiff/tensor.h"

namespace skiff::tflite {
namespace {

/// The operators that Skiff has take a few hundred bytes, and the keys of a map may share a list.
constexpr size_t kMaxOptionBytes = 1 << 14;
constexpr size_t kMaxOptions = 64;

/// An aligned copy, with a zero after it to end any key.
class FlexCopy {
 public:
  explicit FlexCopy(Bytes bytes) : bytes_(bytes.size() + 1) {
    std::memcpy(bytes_.data(), bytes.data(), bytes.size());
  }

  bool is_whole() const {
    std::vector<uint8_t> seen;
    return flexbuffers::VerifyBuffer(bytes_.data(), bytes_.size() - 1, &seen);
  }
  /// Empty if the root is no map.
  flexbuffers::Map map() const {
    return flexbuffers::GetRoot(bytes_.data(), bytes_.size() - 1).AsMap();
  }

 private:
  std::vector<uint8_t> bytes_;
};

using FlexValues = std::vector<flexbuffers::Reference>;

template <class List>
FlexValues flex_items(const List& list) {
  FlexValues items;
  for (size_t i = 0; i < list.size(); ++i) items.push_back(list[i]);
  return items;
}

/// Nothing for a single value.
std::optional<FlexValues> flex_list(const flexbuffers::Reference& value) {
  if (value.IsTypedVector()) return flex_items(value.AsTypedVector());
  if (value.IsFixedTypedVector()) return flex_items(value.AsFixedTypedVector());
  if (value.IsUntypedVector()) return flex_items(value.AsVector());
  return std::nullopt;
}

/// The library would also make a number of a string or a list.
std::vector<double> flex_value(const flexbuffers::Reference& value) {
  std::vector<double> numbers;
  for (const flexbuffers::Reference& item : flex_list(value).value_or(FlexValues{value})) {
    if (!item.IsNumeric() && !item.IsBool()) break;
    numbers.push_back(item.AsDouble());
  }
  return numbers;
}

std::optional<NodeAttributes::Value> flex_attribute(const flexbuffers::Reference& value) {
  if (value.IsString()) return value.AsString().str();
  const std::optional<FlexValues> list = flex_list(value);
  std::vector<int64_t> integers;
  std::vector<double> numbers;
  std::vector<std::string> texts;
  const FlexValues items = list.value_or(FlexValues{value});
  size_t text_bytes = 0;
  for (const flexbuffers::Reference& item : items) {
    if (item.IsIntOrUint() || item.IsBool()) integers.push_back(item.AsInt64());
    if (item.IsNumeric() || item.IsBool()) numbers.push_back(item.AsDouble());
    if (item.IsString() || item.IsKey()) text_bytes += texts.emplace_back(item.ToString()).size();
    require(text_bytes <= kMaxOptionBytes, "its options repeat too much text");
  }
  const Shape shape = list ? Shape{std::ssize(items)} : Shape();
  if (integers.size() == items.size()) return Tensor::copy_of(shape, integers);
  if (numbers.size() == items.size()) return Tensor::copy_of(shape, numbers);
  if (texts.size() == items.size()) return texts;
  return std::nullopt;
}

}  // namespace

NodeAttributes options_as_attributes(Bytes options) {
  NodeAttributes attributes;
  attributes.values["custom_options"] =
      Tensor::copy_of(DType::kUInt8, {std::ssize(options)}, options);
  if (options.empty() || options.size() > kMaxOptionBytes) return attributes;
  const FlexCopy copy(options);
  if (!copy.is_whole()) return attributes;
  const flexbuffers::Map map = copy.map();
  require(map.size() <= kMaxOptions, "it has {} options", map.size());
  for (size_t i = 0; i < map.size(); ++i) {
    if (std::optional<NodeAttributes::Value> value = flex_attribute(map.Values()[i])) {
      attributes.values.emplace(map.Keys()[i].AsKey(), *std::move(value));
    }
  }
  return attributes;
}

CustomOptions::CustomOptions(Bytes flex_buffer) {
  if (flex_buffer.empty()) return;
  require(flex_buffer.size() <= kMaxOptionBytes, "its options take {} bytes", flex_buffer.size());
  const FlexCopy copy(flex_buffer);
  require(copy.is_whole(), "its options are damaged");
  const flexbuffers::Map map = copy.map();
  require(map.size() <= kMaxOptions, "it has {} options", map.size());
  for (size_t i = 0; i < map.size(); ++i)
    values_[map.Keys()[i].AsKey()] = flex_value(map.Values()[i]);
}

const std::vector<double>& CustomOptions::numbers(const std::string& key) const {
  const auto found = values_.find(key);
  require(found != values_.end() && !found->second.empty(), "its option '{}' is missing", key);
  return found->second;
}

double CustomOptions::number(const std::string& key, std::optional<double> absent) const {
  return absent && !values_.contains(key) ? *absent : numbers(key)[0];
}

int64_t CustomOptions::count(const std::string& key, std::optional<double> absent) const {
  const double value = number(key, absent);
  require(value >= 1 && value <= INT32_MAX, "its option '{}' is {}", key, value);
  return static_cast<int64_t>(value);
}

}  // namespace skiff::tflite
