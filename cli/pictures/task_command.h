// What the commands of the picture tasks are made of.
#pragma once

#include <cmath>
#include <memory>

#include "cli/models.h"
#include "cli/pictures/pictures.h"

namespace skiff::cli {

/// Floats would print with seventeen digits.
inline double rounded(double value, double scale) { return std::round(value * scale) / scale; }
inline double score_json(float score) { return rounded(score, 1e6); }
inline double pixels_json(float pixels) { return rounded(pixels, 10); }

inline Json class_json(int index, const std::string& label) {
  return Json::object({{"index", index}, {"label", label.empty() ? Json() : Json(label)}});
}

struct OneModelArguments : PictureArguments {
  std::string model;

  /// The model, `own`, the common flags and the settings of a vision::TaskSet.
  Flags task_flags(Flags own, unsigned task) {
    own.insert(own.begin(), {"model", "", "The model's file or folder", &model, kRequired});
    Flags all = flags(std::move(own));
    add_settings(all, task);
    return all;
  }
};

/// `describe` returns the command's flags, which point into the arguments.
template <class Arguments>
Command picture_command(const char* name, const char* summary, Flags (*describe)(Arguments&),
                        int (*run)(const Arguments&, bool)) {
  auto arguments = std::make_shared<Arguments>();
  return {.name = name,
          .summary = summary,
          .flags = describe(*arguments),
          .options = &arguments->options,
          .run = [arguments, run](bool json) { return run(*arguments, json); }};
}

}  // namespace skiff::cli
