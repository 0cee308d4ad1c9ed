// The accessors of a custom operator's attributes.
#include "base/convert.h"
#include "base/error.h"
#include "skiff/custom_operator.h"

namespace skiff {
namespace {

const NodeAttributes::Value& attribute_named(const NodeAttributes& all, const std::string& name) {
  const auto found = all.values.find(name);
  require(found != all.values.end(), "attribute '{}' is missing", name);
  return found->second;
}

template <class T>
T only_value(std::vector<T> list, const std::string& name) {
  require(list.size() == 1, "attribute '{}' must be one value, found {}", name, list.size());
  return std::move(list[0]);
}

}  // namespace

int64_t NodeAttributes::integer(const std::string& name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : only_value(integers(name), name);
}

double NodeAttributes::number(const std::string& name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : only_value(numbers(name), name);
}

std::string NodeAttributes::text(const std::string& name,
                                 std::optional<std::string> fallback) const {
  return fallback && !has(name) ? *std::move(fallback) : only_value(texts(name), name);
}

std::vector<int64_t> NodeAttributes::integers(const std::string& name) const {
  const Tensor& list = tensor(name);
  require(!is_float(list.dtype()) || list.elements() == 0, "attribute '{}' must hold integers",
          name);
  return to_integers(list);
}

std::vector<double> NodeAttributes::numbers(const std::string& name) const {
  return to_doubles(tensor(name));
}

std::vector<std::string> NodeAttributes::texts(const std::string& name) const {
  const Value& value = attribute_named(*this, name);
  if (const auto* one = std::get_if<std::string>(&value)) return {*one};
  if (const auto* several = std::get_if<std::vector<std::string>>(&value)) return *several;
  // Files do not always tell of which kind an empty list is.
  require(tensor(name).elements() == 0, "attribute '{}' must hold text", name);
  return {};
}

const Tensor& NodeAttributes::tensor(const std::string& name) const {
  const auto* found = std::get_if<Tensor>(&attribute_named(*this, name));
  require(found != nullptr, "attribute '{}' must hold numbers", name);
  return *found;
}

}  // namespace skiff
