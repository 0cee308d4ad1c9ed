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

/// The library would also make a number of a string or a list.
template <class List>
std::vector<double> flex_numbers(const List& list) {
  std::vector<double> numbers;
  for (size_t i = 0; i < list.size() && list[i].IsNumeric(); ++i)
    numbers.push_back(list[i].AsDouble());
  return numbers;
}

std::vector<double> flex_value(const flexbuffers::Reference& value) {
  if (value.IsBool()) return {value.AsBool() ? 1.0 : 0.0};
  if (value.IsNumeric()) return {value.AsDouble()};
  if (value.IsTypedVector()) return flex_numbers(value.AsTypedVector());
  if (value.IsFixedTypedVector()) return flex_numbers(value.AsFixedTypedVector());
  return value.IsUntypedVector() ? flex_numbers(value.AsVector()) : std::vector<double>();
}

}  // namespace

CustomOptions::CustomOptions(Bytes flex_buffer) {
  if (flex_buffer.empty()) return;
  require(flex_buffer.size() <= kMaxOptionBytes, "its options take {} bytes", flex_buffer.size());
  // An aligned copy, with a zero after it to end any key.
  Tensor copy = Tensor::zeros(DType::kUInt8, {std::ssize(flex_buffer) + 1});
  std::memcpy(copy.data(), flex_buffer.data(), flex_buffer.size());
  const uint8_t* bytes = copy.values<uint8_t>().data();
  std::vector<uint8_t> seen;
  require(flexbuffers::VerifyBuffer(bytes, flex_buffer.size(), &seen), "its options are damaged");
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes, flex_buffer.size()).AsMap();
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
