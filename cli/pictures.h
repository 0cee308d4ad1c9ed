// What the picture commands share: their flags, and the loop over files and folders.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/json.h"
#include "cli/output.h"
#include "skiff/vision.h"

namespace skiff::cli {

/// A flag that goes to the task as the setting of the same name.
struct SettingFlag {
  const char* name;
  const char* value_name;
  const char* help;
};

inline constexpr SettingFlag kDetectSettings[] = {
    {"threshold", "X", "The least score to report"},
    {"iou", "X", "Of two boxes of a class that overlap by more, keep the better"},
    {"max-boxes", "N", "Keep only so many of the best"},
    {"head", "NAME", "A detector's layout of outputs, where their shapes do not tell"},
};

struct PictureArguments {
  std::vector<std::string> pictures;
  std::string draw;
  std::string mask;
  bool verbose = false;
  bool time = false;
  Options options;
  /// By flag, such as "--size". Those that were not given are empty.
  std::map<std::string, std::string> values;

  /// `own`, with the pictures, --draw, --verbose and --time after them.
  Flags flags(Flags own);
  void add_settings(Flags& flags, std::span<const SettingFlag> settings);
  /// The flags of a task with one model.
  void add_input_settings(Flags& flags);
  /// The flags of a command that stores the settings with a model, for whichever task.
  void add_stored_settings(Flags& flags);
  vision::Settings settings() const;
};

/// On stderr, each with where it came from.
void print_settings(const std::vector<vision::Setting>& settings);

/// What a task found in one picture.
struct Answer {
  const char* json_key;
  Json json;
  std::vector<Row> rows;
  const char* alignment;  ///< as for print_table
  std::function<vision::Image()> draw;
  std::function<vision::Image()> mask = nullptr;
};

/// Prints an answer for each picture, or an error, and goes on. Returns the exit status.
int answer_pictures(const PictureArguments& arguments, const vision::Task& task, bool json,
                    const std::function<Answer(const vision::Image&)>& answer);

}  // namespace skiff::cli
