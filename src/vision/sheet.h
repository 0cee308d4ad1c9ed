// One model's settings, as text, each with its source.
//
// Presets, metadata, settings files and the user all write to the sheet, and a later value replaces
// an earlier one. The task then reads what it needs. What was read is what --verbose prints, and a
// value from the user that nothing read is a mistake to report.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/vision/settings.h"
#include "vision/geometry.h"
#include "vision/labels.h"

namespace skiff::vision {

inline constexpr std::string_view kGiven = "given";

/// What files and metadata say about a model, beside its settings. Users cannot set these.
namespace hint {
inline constexpr std::string_view kTask = "(task)";        ///< "classify", "estimate depth", ...
inline constexpr std::string_view kClasses = "(classes)";  ///< how many the model's own names cover
inline constexpr std::string_view kMultiLabel = "(multi-label)";
inline constexpr std::string_view kModelType = "(model type)";  ///< transformers' word
inline constexpr std::string_view kIsRealTimeDetr = "(RT-DETR)";
inline constexpr std::string_view kUltralyticsTask = "(Ultralytics task)";
}  // namespace hint

/// A decimal, or a quotient such as "1./255.". Nothing for any other text.
std::optional<double> parse_number(std::string_view text);

class Sheet {
 public:
  /// Users know the names with `prefix` in front, such as "det-".
  explicit Sheet(std::string_view prefix = {}) : prefix_(prefix) {}

  const std::string& prefix() const { return prefix_; }

  /// The source of the values that follow.
  void set_source(std::string_view source) { source_ = source; }
  void set(std::string_view name, std::string_view value);
  /// From "fit=crop size=224".
  void set_all(std::string_view pairs);
  /// Names for the classes that come with the model, and not from a file of their own.
  void set_labels(Names names);
  /// The user's settings. Those with another sheet's prefix are never found.
  void set_given(const Settings& given);

  bool has(std::string_view name) const { return find(name) != nullptr; }
  bool is_given(std::string_view name) const { return has(name) && find(name)->source == kGiven; }
  /// Whether the value describes this very model, and is not a preset's.
  bool is_specific(std::string_view name) const;
  /// The value, without counting it as read.
  std::string peek(std::string_view name) const { return has(name) ? find(name)->value : ""; }
  std::string source(std::string_view name) const { return has(name) ? find(name)->source : ""; }

  /// These throw Error for a missing or malformed value, naming it and its source.
  std::string text(std::string_view name);
  double number(std::string_view name, double least, double most);
  int integer(std::string_view name, int least, int most);
  /// "640x480", or "640" for a square.
  Size size(std::string_view name);
  /// One number, or one for each channel.
  std::array<float, 3> channel_values(std::string_view name);
  /// The index of the value among `choices`, in any letter case.
  int choice(std::string_view name, std::span<const std::string_view> choices);
  /// The lines of the file that "labels" names, or the model's own; empty without either.
  Names labels();
  [[noreturn]] void reject(std::string_view name, std::string_view expected) const;

  /// What has been read, in that order.
  const std::vector<Setting>& used() const { return used_; }

 private:
  const Setting* find(std::string_view name) const;
  std::string public_name(std::string_view name) const;

  std::string prefix_;
  std::string source_;
  std::vector<Setting> values_;
  std::vector<Setting> used_;
  Names own_labels_;
};

/// Throws Error for a name in `given` that is not among those `used`.
void check_all_used(const Settings& given, const std::vector<Setting>& used);

}  // namespace skiff::vision
