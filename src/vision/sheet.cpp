#include "vision/sheet.h"

#include <algorithm>

#include "base/parse.h"
#include "vision/labels.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

std::optional<double> parse_decimal(std::string_view text) { return parse_real(trim(text)); }

bool is_whole_within(std::optional<double> value, int least, int most) {
  return value && *value >= least && *value <= most && *value == std::floor(*value);
}

bool is_named_in(const std::vector<Setting>& settings, std::string_view name) {
  return std::any_of(settings.begin(), settings.end(),
                     [&](const Setting& setting) { return setting.name == name; });
}

}  // namespace

std::optional<double> parse_number(std::string_view text) {
  const size_t slash = text.find('/');
  const auto top = parse_decimal(text.substr(0, slash));
  const auto bottom = slash == std::string_view::npos ? 1.0 : parse_decimal(text.substr(slash + 1));
  if (!top || !bottom || !std::isfinite(static_cast<float>(*top / *bottom))) return std::nullopt;
  return *top / *bottom;
}

std::string Sheet::public_name(std::string_view name) const {
  return prefix_ == "rec-" && name == "labels" ? "dict" : prefix_ + std::string(name);
}

const Setting* Sheet::find(std::string_view name) const {
  const std::string wanted = public_name(name);
  const auto latest = std::find_if(values_.rbegin(), values_.rend(),
                                   [&](const Setting& setting) { return setting.name == wanted; });
  return latest == values_.rend() ? nullptr : &*latest;
}

void Sheet::set(std::string_view name, std::string_view value) {
  values_.push_back({public_name(name), std::string(value), source_});
}

void Sheet::set_all(std::string_view pairs) {
  for (const std::string& pair : split(pairs, ' ')) {
    const size_t equals = pair.find('=');
    set(pair.substr(0, equals), pair.substr(equals + 1));
  }
}

void Sheet::set_labels(Names names) {
  own_labels_ = std::move(names);
  set("labels", skiff::format("{} names", own_labels_.entries.size()));
  if (!own_labels_.are_lines) set(hint::kClasses, std::to_string(own_labels_.entries.size()));
}

void Sheet::set_given(const Settings& given) {
  for (const auto& [name, value] : given) values_.push_back({name, value, std::string(kGiven)});
}

bool Sheet::is_specific(std::string_view name) const {
  if (!has(name)) return false;
  const std::string& source = find(name)->source;
  return !source.starts_with("default") && !source.starts_with("preset ");
}

void Sheet::reject(std::string_view name, std::string_view expected) const {
  const Setting& setting = *find(name);
  fail("{} must be {}, not '{}'{}", setting.name, expected, setting.value,
       setting.source == kGiven ? "" : " (from " + setting.source + ")");
}

std::string Sheet::text(std::string_view name) {
  const Setting* setting = find(name);
  require(setting != nullptr, "the setting '{}' is needed", public_name(name));
  if (!is_named_in(used_, setting->name)) used_.push_back(*setting);
  return setting->value;
}

double Sheet::number(std::string_view name, double least, double most) {
  const std::optional<double> value = parse_number(text(name));
  if (value && *value >= least && *value <= most) return *value;
  reject(name, skiff::format("a number from {} to {}", least, most));
}

int Sheet::integer(std::string_view name, int least, int most) {
  const std::optional<double> value = parse_number(text(name));
  if (is_whole_within(value, least, most)) return static_cast<int>(*value);
  reject(name, skiff::format("a whole number from {} to {}", least, most));
}

Size Sheet::size(std::string_view name) {
  const std::vector<std::string> sides = split(lower_case(text(name)), 'x');
  const std::optional<double> width = parse_number(sides.front());
  const std::optional<double> height = parse_number(sides.back());
  if (sides.size() > 2 || !is_whole_within(width, 1, kMaxSide) ||
      !is_whole_within(height, 1, kMaxSide)) {
    reject(name, "WIDTHxHEIGHT, or one side of a square");
  }
  return {static_cast<int>(*width), static_cast<int>(*height)};
}

std::array<float, 3> Sheet::channel_values(std::string_view name) {
  const std::vector<std::string> parts = split(text(name), ',');
  std::array<float, 3> values{};
  for (size_t channel = 0; channel < values.size(); ++channel) {
    const std::optional<double> value = parse_number(parts[channel % parts.size()]);
    if (!value || (parts.size() != 1 && parts.size() != values.size())) {
      reject(name, "one number, or three with commas between");
    }
    values[channel] = static_cast<float>(*value);
  }
  return values;
}

int Sheet::choice(std::string_view name, std::span<const std::string_view> choices) {
  const auto found = std::find(choices.begin(), choices.end(), lower_case(text(name)));
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  reject(name, "one of " + join(std::vector<std::string>(choices.begin(), choices.end()), ", "));
}

Names Sheet::labels() {
  if (!has("labels")) return {};
  const std::string path = text("labels");
  return is_given("labels") ? Names{.entries = read_entries(path), .are_lines = true} : own_labels_;
}

void check_all_used(const Settings& given, const std::vector<Setting>& used) {
  for (const auto& [name, value] : given) {
    if (is_named_in(used, name)) continue;
    std::vector<std::string> names;
    for (const Setting& setting : used) names.push_back(setting.name);
    fail("the setting '{}' has no effect here; those in use are {}", name, join(names, ", "));
  }
}

}  // namespace skiff::vision
