#include "cli/json.h"

#include <nlohmann/json.hpp>

namespace skiff::cli {

struct Json::Value {
  nlohmann::ordered_json json;
};

Json::Json() : value_(std::make_shared<Value>()) {}
Json::Json(bool value) : Json() { value_->json = value; }
Json::Json(int64_t value) : Json() { value_->json = value; }
Json::Json(double value) : Json() { value_->json = value; }
Json::Json(std::string_view text) : Json() { value_->json = text; }

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json result;
  result.value_->json = nlohmann::ordered_json::object();
  for (const auto& [key, value] : members) result.set(key, value);
  return result;
}

Json Json::array(std::initializer_list<Json> items) {
  Json result;
  result.value_->json = nlohmann::ordered_json::array();
  for (const Json& item : items) result.push_back(item);
  return result;
}

void Json::set(std::string_view key, const Json& value) {
  value_->json[std::string(key)] = value.value_->json;
}

void Json::push_back(const Json& value) { value_->json.push_back(value.value_->json); }

std::string Json::dump() const {
  return value_->json.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

Json describe(const TensorInfo& tensor) {
  const auto size_or_null = [](int64_t size) { return size == kFree ? Json() : Json(size); };
  return Json::object(
      {{"name", tensor.name},
       {"dtype", to_string(tensor.dtype)},
       {"shape", tensor.shape ? Json::array_of(*tensor.shape, size_or_null) : Json()}});
}

Json device_json(const DeviceInfo& device) {
  Json properties = Json::object();
  for (const auto& [name, value] : device.properties) properties.set(name, value);
  return Json::object({{"name", device.name},
                       {"description", device.description},
                       {"available", device.available},
                       {"properties", properties}});
}

}  // namespace skiff::cli
