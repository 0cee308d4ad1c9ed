// The options of a custom operator, where they are a FlexBuffer that holds a map.
#pragma once

#include <map>
#include <optional>

#include "base/file.h"
#include "skiff/custom_operator.h"

namespace skiff::tflite {

/// Only its numbers and its lists of numbers are kept.
class CustomOptions {
 public:
  explicit CustomOptions(Bytes flex_buffer);

  /// These throw Error for a key that is missing, unless `absent` stands for it.
  const std::vector<double>& numbers(const std::string& key) const;
  double number(const std::string& key, std::optional<double> absent = std::nullopt) const;
  /// From 1 to INT32_MAX.
  int64_t count(const std::string& key, std::optional<double> absent = std::nullopt) const;

 private:
  std::map<std::string, std::vector<double>> values_;
};

/// For an operator of the application's own: the bytes as "custom_options", and, if they are such
/// a map, those of its entries that are numbers, texts or lists of either.
NodeAttributes options_as_attributes(Bytes options);

}  // namespace skiff::tflite
