// One model's settings while they are gathered, each with its source.
//
// Presets, metadata and settings files write text in turn, and a later value replaces an earlier
// one, but never the user's. A task then parses what it needs into its own fields, and drops this.
// What it parsed is what --verbose prints, and a user's value that nothing parsed is a mistake.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/vision/settings.h"
#include "vision/config/labels.h"
#include "vision/config/setting_table.h"
#include "vision/image/geometry.h"
#include "vision/text.h"

namespace skiff::vision {

/// The source of what a fixed input shape decides.
inline constexpr std::string_view kFromInput = "the model's input";

/// What is known of a model beside its settings. Users cannot set these.
struct ModelFacts {
  Size fixed_size;                ///< of its input; 0x0 where that is free
  std::string_view post_process;  ///< PaddleOCR's name for its last step; empty for other models
  std::string task;               ///< "classify", "estimate depth", ...; empty if nothing says
  std::string task_source;
  std::string model_type;  ///< transformers' word
  std::optional<std::string> ultralytics_task;
  int64_t classes = 0;    ///< how many the model's own names cover
  int keypoint_size = 0;  ///< the numbers in each key point; 0 if nothing says
  bool is_multi_label = false;
  bool is_rt_detr = false;
};

class LayeredConfig {
 public:
  enum class Origin : uint8_t { kDefault, kModel, kUser };

  /// Of the user's settings it takes those with `prefix` in front, such as "det-".
  explicit LayeredConfig(const Settings& given, std::string_view prefix = {});

  const std::string& prefix() const { return prefix_; }

  /// The source of the values that follow.
  void set_source(std::string_view source, Origin origin = Origin::kModel);
  void set(SettingKey key, std::string_view text);
  void set_real(SettingKey key, double value) { set(key, skiff::format("{}", value)); }
  template <class Enum>
  void set_choice(SettingKey key, Enum value) {
    set(key, choices_of(key)[static_cast<size_t>(value)]);
  }
  /// From "fit=crop size=224".
  void set_all(std::string_view pairs);
  /// Names for the classes that come with the model, and not from a file of their own.
  void set_labels(ClassNames names);
  void set_task(std::string_view task);
  void erase(SettingKey key) { values_.erase(key->name); }
  /// Sets everything about the input. `source` goes before the preset's name.
  void apply_preset(std::string_view name, std::string_view source = "preset");
  /// Sets the input to the picture as it is, for a settings file to describe its steps from there.
  void reset_preprocessing();

  /// These do not count as a use.
  bool has(SettingKey key) const { return values_.contains(key->name); }
  bool is_given(SettingKey key) const { return value_of(key).origin == Origin::kUser; }
  /// Whether the value describes this very model, and is not a preset's.
  bool is_specific(SettingKey key) const { return value_of(key).origin != Origin::kDefault; }
  std::string peek(SettingKey key) const { return value_of(key).text; }
  std::string source(SettingKey key) const { return value_of(key).source; }

  /// These parse a value as the table says. They throw Error for one that is missing or malformed,
  /// naming it and its source.
  std::string text(SettingKey key);
  double real(SettingKey key);
  int integer(SettingKey key);
  Size size(SettingKey key);
  PerChannel per_channel(SettingKey key);
  template <class Enum>
  Enum choice(SettingKey key) {
    return static_cast<Enum>(index_among(key, choices_of(key)));
  }
  /// In any letter case.
  size_t index_among(SettingKey key, const std::vector<std::string>& choices);
  /// The lines of the user's file for "labels" or "dict", or the model's own; empty without either.
  ClassNames names(SettingKey key);
  [[noreturn]] void reject(SettingKey key, std::string_view expected) const;

  /// What has been parsed, in that order.
  const std::vector<Setting>& used() const { return used_; }

  ModelFacts facts;

 private:
  struct Value {
    std::string text;
    std::string source;
    Origin origin = Origin::kDefault;
  };

  static std::vector<std::string> choices_of(SettingKey key);
  Value value_of(SettingKey key) const { return has(key) ? values_.at(key->name) : Value(); }

  std::string prefix_;
  std::string source_;
  Origin origin_ = Origin::kDefault;
  std::map<std::string_view, Value> values_;
  std::vector<Setting> used_;
  ClassNames own_labels_;
};

/// Throws Error for a name in `given` that is not among those `used`.
void check_all_used(const Settings& given, const std::vector<Setting>& used);

}  // namespace skiff::vision
