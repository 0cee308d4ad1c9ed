// What skiff ocr prints.
#pragma once

#include <vector>

#include "cli/pictures/pictures.h"

namespace skiff::cli {

using TextLines = std::vector<vision::TextLine>;

/// As JSON and as a table: of lines that were read, and of those that were only found.
PictureResult lines_result(const TextLines& lines);
PictureResult boxes_result(const TextLines& lines);

/// With a form feed after the page, as pdftotext has it.
void print_plain_text(const TextLines& lines);

/// All pages of all files go into one, which is printed as they come.
class HocrDocument {
 public:
  void print_page(const Page& page, const TextLines& lines);
  void finish();

 private:
  void start();

  bool is_started_ = false;
  int next_ = 0;  ///< page indices in the document
  int first_of_file_ = 0;
};

}  // namespace skiff::cli
