#include "vision/config/layered_config.h"

#include <cassert>

namespace skiff::vision {

LayeredConfig::LayeredConfig(const Settings& given, std::string_view prefix) : prefix_(prefix) {
  for (const SettingSpec& spec : kSettingSpecs) {
    const auto found = given.find(prefixed_name(prefix, spec.name));
    if (found != given.end()) values_[spec.name] = {found->second, "given", Origin::kUser};
  }
}

void LayeredConfig::set_source(std::string_view source, Origin origin) {
  source_ = source;
  origin_ = origin;
}

void LayeredConfig::set(SettingKey key, std::string_view text) {
  if (!is_given(key)) values_[key->name] = {std::string(text), source_, origin_};
}

void LayeredConfig::set_all(std::string_view pairs) {
  for (const std::string& pair : split(pairs, ' ')) {
    const size_t equals = pair.find('=');
    set(SettingKey::named(pair.substr(0, equals)), pair.substr(equals + 1));
  }
}

void LayeredConfig::set_labels(ClassNames names) {
  if (names.entries.empty()) return;
  if (!names.are_lines) facts.classes = std::ssize(names.entries);
  const std::string summary = skiff::format("{} names", names.entries.size());
  set("labels", summary);
  set("dict", summary);
  own_labels_ = std::move(names);
}

void LayeredConfig::set_task(std::string_view task) {
  facts.task = task;
  facts.task_source = source_;
}

void LayeredConfig::reject(SettingKey key, std::string_view expected) const {
  fail("{} must be {}, not '{}'{}", prefixed_name(prefix_, key->name), expected, peek(key),
       is_given(key) ? "" : " (from " + source(key) + ")");
}

std::string LayeredConfig::text(SettingKey key) {
  const std::string name = prefixed_name(prefix_, key->name);
  require(has(key), "the setting '{}' is needed", name);
  if (std::ranges::count(used_, name, &Setting::name) == 0)
    used_.push_back({name, peek(key), source(key)});
  return peek(key);
}

double LayeredConfig::real(SettingKey key) {
  const SettingType& type = key->type;
  assert(type.kind == SettingType::kReal);
  const std::optional<double> value = parse_number(text(key));
  if (value >= type.least && value <= type.most) return *value;
  reject(key, skiff::format("a number from {} to {}", type.least, type.most));
}

int LayeredConfig::integer(SettingKey key) {
  const SettingType& type = key->type;
  assert(type.kind == SettingType::kInteger);
  const std::optional<int> value = parse_whole_number(text(key));
  if (value >= type.least && value <= type.most) return *value;
  reject(key, skiff::format("a whole number from {:.0f} to {:.0f}", type.least, type.most));
}

Size LayeredConfig::size(SettingKey key) {
  assert(key->type.kind == SettingType::kSize);
  const std::vector<std::string> sides = split(lower_case(text(key)), 'x');
  const Size value = {parse_whole_number(sides.front()).value_or(0),
                      parse_whole_number(sides.back()).value_or(0)};
  if (sides.size() <= 2 && value.shorter() >= 1 && value.longer() <= kMaxSide) return value;
  reject(key, "WIDTHxHEIGHT, or one side of a square");
}

PerChannel LayeredConfig::per_channel(SettingKey key) {
  assert(key->type.kind == SettingType::kPerChannel);
  if (const std::optional<PerChannel> values = parse_per_channel(text(key))) return *values;
  reject(key, "one number, or three with commas between");
}

std::vector<std::string> LayeredConfig::choices_of(SettingKey key) {
  assert(key->type.kind == SettingType::kChoice);
  return split(key->type.value_name, '|');
}

size_t LayeredConfig::index_among(SettingKey key, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, lower_case(text(key)));
  if (found != choices.end()) return found - choices.begin();
  reject(key, "one of " + join(choices, ", "));
}

ClassNames LayeredConfig::names(SettingKey key) {
  if (!has(key)) return {};
  const std::string path = text(key);
  return is_given(key) ? ClassNames{.entries = read_entries(path), .are_lines = true} : own_labels_;
}

void check_all_used(const Settings& given, const std::vector<Setting>& used) {
  std::vector<std::string> names;
  for (const Setting& setting : used) names.push_back(setting.name);
  for (const auto& [name, value] : given) {
    require(std::ranges::count(names, name) > 0,
            "the setting '{}' has no effect here; those in use are {}", name, join(names, ", "));
  }
}

}  // namespace skiff::vision
