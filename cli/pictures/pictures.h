// What the picture commands share: their flags, and the loop over files and folders.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/json.h"
#include "cli/output.h"
#include "skiff/vision.h"
#include "vision/config/setting_table.h"

namespace skiff::cli {

struct PictureArguments {
  std::vector<std::string> pictures;
  std::string draw;
  std::string mask;
  vision::PageOptions pages;
  bool verbose = false;
  bool time = false;
  Options options;
  /// By flag, such as "--size". Those that were not given are empty.
  std::map<std::string, std::string> values;

  /// `own`, with the pictures, --dpi, --draw, --verbose and --time after them.
  Flags flags(Flags own);
  /// A flag for each setting that these tasks take: a vision::TaskSet.
  void add_settings(Flags& flags, unsigned tasks, std::string_view prefix = {});
  /// The flags of a command that stores the settings with a model, for whichever task.
  void add_stored_settings(Flags& flags) { add_settings(flags, vision::kAllTasks); }
  vision::Settings settings() const;
};

/// On stderr, each with where it came from.
void print_settings(const std::vector<vision::Setting>& settings);

/// A picture, or one page of a file that has several.
struct Page {
  std::string file;
  int number = 1;  ///< from 1
  int count = 1;   ///< of the file's pages
  vision::Image image;
};

/// What a task found in one picture.
struct PictureResult {
  const char* json_key;
  Json json;
  std::vector<Row> rows;
  const char* alignment;  ///< as for print_table
  std::function<vision::Image()> draw;
  std::function<vision::Image()> mask = nullptr;
  /// For another tool's format: it is called once, and nothing else is written to stdout.
  std::function<void()> print = nullptr;
};

/// Prints an answer for each page, or an error, and goes on. Returns the exit status.
int answer_pictures(const PictureArguments& arguments, const vision::Task& task, bool json,
                    const std::function<PictureResult(const Page&)>& answer);

}  // namespace skiff::cli
