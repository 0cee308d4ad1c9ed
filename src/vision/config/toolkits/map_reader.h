// One map of a settings file, which remembers the keys that were read.
//
// A reader takes what it understands and names what cannot change an answer. Any key that is left
// is then an error, so no reader can pass one over by forgetting it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "vision/config/labels.h"
#include "vision/config/toolkits/document.h"
#include "vision/image/geometry.h"
#include "vision/text.h"

namespace skiff::vision {

enum SideOrder : uint8_t { kWidthFirst, kHeightFirst };

/// Lists of keys and values are words with spaces between. Every getter throws Error for a value
/// of the wrong kind, and for a missing one that has no fallback. A null counts as missing.
class MapReader {
 public:
  /// From a map, with its merge keys resolved, or a null. Refuses a key that has two values.
  explicit MapReader(const DocumentNode& map);

  std::vector<std::string> keys() const;
  /// Whether it has a value that is not null. A null counts as read.
  bool has(std::string_view key);
  /// A null where it is absent.
  const DocumentNode& get(std::string_view key);

  std::string text(std::string_view key, const char* fallback = nullptr);
  /// The value in lower case, which must be one of `allowed`. The first is the fallback.
  std::string choice(std::string_view key, std::string_view allowed);
  /// As in Python, a null is false.
  bool flag(std::string_view key, bool fallback);
  double number(std::string_view key, std::optional<double> fallback = {});
  int integer(std::string_view key, std::optional<int> fallback = {});
  /// One number or three, with commas between.
  std::string channel_values(std::string_view key, const char* fallback = nullptr);
  /// One side of a square, two sides, or the channels and two sides.
  Size sides(std::string_view key, SideOrder order);

  /// For keys that cannot change an answer.
  void pass(std::string_view keys);
  void pass_nulls();
  bool was_read(std::string_view key) const { return fields_.at(key).is_read; }
  /// For switches of what Skiff lacks.
  void require_off(std::string_view keys);
  /// Throws Error for any key that was not read.
  void finish() const;
  /// For a map in which the toolkit itself allows any key. Throws Error only for one that is among
  /// `meaningful`, and so misplaced, or that is nearly so, and so misspelt.
  void finish_among(std::string_view meaningful) const;

 private:
  struct Field {
    const DocumentNode* key;
    const DocumentNode* value;
    bool is_read = false;
  };

  [[noreturn]] void reject(std::string_view key, std::string_view expected);

  std::map<std::string_view, Field> fields_;
};

/// From a list, or from a map of class to name in any order.
ClassNames read_names(const DocumentNode& names);

}  // namespace skiff::vision
