// JSON to print. This hides nlohmann-json, which would add seconds to every command's compilation.
//
//   Json steps = Json::array();
//   steps.push_back(Json::object({{"name", step.name}, {"seconds", step.seconds}}));
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "skiff/model.h"
#include "skiff/report.h"

namespace skiff::cli {

/// A handle: copies share the value, and a container takes a snapshot of what it is given.
class Json {
 public:
  /// null
  Json();
  Json(bool value);
  Json(int64_t value);
  template <std::integral Integer>
  Json(Integer value) : Json(static_cast<int64_t>(value)) {}
  /// NaN and the infinities become null.
  Json(double value);
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}

  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  static Json array(std::initializer_list<Json> items = {});
  /// An array of `convert(item)` for each item.
  template <class Range, class Convert = std::identity>
  static Json array_of(const Range& items, Convert convert = {}) {
    Json result = array();
    for (const auto& item : items) result.push_back(convert(item));
    return result;
  }

  void set(std::string_view key, const Json& value);
  void push_back(const Json& value);

  /// One line. Bytes that are not UTF-8 become U+FFFD.
  std::string dump() const;

 private:
  struct Value;
  std::shared_ptr<Value> value_;
};

/// {"name", "dtype", "shape"}, with null for a free dimension or an unknown rank.
Json describe(const TensorInfo& tensor);
/// {"name", "description", "available", "properties"}
Json device_json(const DeviceInfo& device);

}  // namespace skiff::cli
