// The directory of a zip file, which may be the tail of another file.
#pragma once

#include "base/file.h"
#include "skiff/tensor.h"

namespace skiff::tflite {

struct ZipEntry {
  std::string_view name;
  Bytes stored;  ///< at least kZipSlack more bytes of the file follow
  int64_t size = 0;
  uint32_t method = 0;
  bool is_encrypted = false;

  bool is_stored() const { return method == 0 && !is_encrypted; }
};

/// The size of the record that ends a zip file.
inline constexpr size_t kZipSlack = 22;

/// Empty unless the bytes end in a whole directory.
std::vector<ZipEntry> list_zip(Bytes bytes);

/// uint8 [size]
Tensor unzip(const ZipEntry& entry);

}  // namespace skiff::tflite
