// Finds and reads text.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "skiff/vision/task.h"

namespace skiff::vision {

struct TextLine {
  std::string text;  ///< UTF-8
  float score = 0;   ///< the mean probability of its characters
  Quad corners;
};

/// PP-OCR's networks.
struct OcrModels {
  Model det;                 ///< finds lines
  Model rec;                 ///< reads a line
  std::optional<Model> cls;  ///< tells whether a line is upside down
};

class SKIFF_API TextReader : public Task {
 public:
  explicit TextReader(const OcrModels& models, const Settings& settings = {},
                      const Options& options = {});
  /// In reading order: rows from top to bottom, and each row from left to right.
  std::vector<TextLine> read(const Image& image);
};

}  // namespace skiff::vision
