// The pages of a picture file, each decoded when it is asked for.
//
//   const auto pages = skiff::vision::Pages::read("scan.pdf");
//   for (int index = 0; index < pages.size(); ++index) reader.read(pages.at(index));
#pragma once

#include "skiff/vision/image.h"

namespace skiff::vision {

struct PageOptions {
  /// How finely a PDF is drawn. At 0, a scanned page keeps its own pixels, and others get 200.
  double dpi = 0;
};

/// Those of a PDF or a TIFF, the pictures in a HEIC, or the frames of an animation. Any other file
/// has one. Cheap to copy, and threads may share it.
class SKIFF_API Pages {
 public:
  /// Opens a JPEG, PNG, BMP, WebP, TIFF, GIF, HEIC or PDF, whatever its name. `path` may be a pipe,
  /// or "-" for standard input. A build without codecs throws Unsupported.
  static Pages read(const std::string& path, const PageOptions& options = {});
  /// The same from a file's bytes, which it copies.
  static Pages decode(std::span<const std::byte> file, const PageOptions& options = {});

  /// At least one.
  int size() const;
  /// Counted from 0; upright and flattened. A page that is damaged or too large throws Error, and
  /// the others can still be read.
  Image at(int index) const;

  /// Opaque outside the library.
  class File;

 private:
  explicit Pages(std::shared_ptr<File> file) : file_(std::move(file)) {}

  std::shared_ptr<File> file_;
};

}  // namespace skiff::vision
