// Finds and reads text: both in one step, or either alone.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "skiff/vision/task.h"

namespace skiff::vision {

/// What stands between spaces, or one Chinese or Japanese character.
struct TextWord {
  std::string text;
  float score = 0;
  Quad corners;
};

struct TextLine {
  std::string text;  ///< UTF-8, in logical order
  float score = 0;   ///< the mean probability of its characters
  Quad corners;
  std::vector<TextWord> words = {};  ///< in the order of `text`
  int paragraph = 0;                 ///< on its page, from 0
  int row = 0;                       ///< likewise. The cells of a table's row share one
  bool right_to_left = false;
};

/// PP-OCR's networks.
struct OcrModels {
  Model det;                 ///< finds lines
  Model rec;                 ///< reads a line
  std::optional<Model> cls;  ///< tells whether a line is upside down; turned pages need none
};

class SKIFF_API TextReader : public Task {
 public:
  explicit TextReader(const OcrModels& models, const Settings& settings = {},
                      const Options& options = {});
  /// In reading order: column after column, and a table row after row.
  std::vector<TextLine> read(const Image& image);
};

/// Takes TextReader's settings that start with "det-".
class SKIFF_API TextDetector : public Task {
 public:
  explicit TextDetector(const Model& det, const Settings& settings = {},
                        const Options& options = {});
  /// Lines without text, in reading order, with the detector's score. Only reading tells which way
  /// is up, so their corners run rightwards or downwards.
  std::vector<TextLine> detect(const Image& image);
};

/// Takes "dict", and TextReader's settings that start with "rec-".
class SKIFF_API TextRecognizer : public Task {
 public:
  explicit TextRecognizer(const Model& rec, const Settings& settings = {},
                          const Options& options = {});
  /// Reads a picture of one line. Below the threshold, its text is empty.
  TextLine recognize(const Image& image);
};

/// A page's rows, with tabs between their cells and a blank line between paragraphs.
SKIFF_API std::string plain_text(std::span<const TextLine> lines);

/// What hOCR says of a page beside its text.
struct HocrPage {
  int width = 0;
  int height = 0;
  int index = 0;          ///< among the document's pages, from 0
  std::string file = {};  ///< may be empty
};

/// An hOCR document is the start, any number of pages, and the end.
SKIFF_API std::string hocr_start();
SKIFF_API std::string hocr_page(const HocrPage& page, std::span<const TextLine> lines);
SKIFF_API std::string hocr_end();

}  // namespace skiff::vision
