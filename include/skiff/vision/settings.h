// How a picture becomes a model's input, and how the model's output is read.
#pragma once

#include <map>
#include <string>

#include "skiff/model.h"
#include "skiff/vision/image.h"

namespace skiff::vision {

/// Names and values as on the command line: {{"size", "320x240"}, {"mean", "0.5,0.5,0.5"}}.
/// docs/vision.md lists them. They override the model's settings file, its metadata and presets.
/// A name that would have no effect is an error.
using Settings = std::map<std::string, std::string>;

/// A value in use, and what decided it.
struct Setting {
  std::string name;
  std::string value;
  std::string source;  ///< "given", a file's path, "metadata", "default preset imagenet", ...
};

/// Resizes and normalises a picture for a model that you run yourself: float32 [1, 3, H, W].
/// Without settings it gives the RGB levels divided by 255.
SKIFF_API Tensor preprocess(const Image& image, const Settings& settings = {});

/// What to add to a model's metadata, as in PackOptions, so that the tasks need no file beside it:
/// these settings with the content of the files that they name, and the model's settings files.
SKIFF_API std::map<std::string, std::string> settings_as_metadata(const Model& model,
                                                                  const Settings& given = {});

}  // namespace skiff::vision
