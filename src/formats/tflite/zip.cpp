// Fields are read by their offset in the records of PKWARE's APPNOTE.TXT.
#include "formats/tflite/zip.h"

#include "base/error.h"
#include "formats/tflite/inflate.h"

namespace skiff::tflite {
namespace {

constexpr int64_t kCentralHeaderBytes = 46;
constexpr int64_t kLocalHeaderBytes = 30;
constexpr uint32_t kDeflate = 8;

/// 0 outside the file.
int64_t zip_field(Bytes bytes, int64_t offset, int width) {
  int64_t value = 0;
  if (offset < 0 || offset + width > std::ssize(bytes)) return 0;
  while (width-- > 0) value = value << 8 | static_cast<uint8_t>(bytes[offset + width]);
  return value;
}

/// The position of the end record, which a comment may follow; negative without one.
int64_t find_end_record(Bytes bytes) {
  const int64_t last = std::ssize(bytes) - int64_t{kZipSlack};
  for (int64_t at = last; at >= std::max<int64_t>(last - UINT16_MAX, 0); --at) {
    if (zip_field(bytes, at, 4) == 0x06054b50 && zip_field(bytes, at + 20, 2) <= last - at)
      return at;
  }
  return -1;
}

}  // namespace

std::vector<ZipEntry> list_zip(Bytes bytes) {
  const auto field = [bytes](int64_t offset, int width) { return zip_field(bytes, offset, width); };
  const int64_t end = find_end_record(bytes);
  if (end < 0) return {};
  const int64_t directory = end - field(end + 12, 4);
  // Offsets count from the start of the archive, or from that of the file that it was appended to.
  const int64_t origin = directory - field(end + 16, 4);
  std::vector<ZipEntry> entries;
  for (int64_t at = directory; at < end;) {
    const int64_t name = at + kCentralHeaderBytes;
    const int64_t name_bytes = field(at + 28, 2);
    const int64_t local = origin + field(at + 42, 4);
    const int64_t data = local + kLocalHeaderBytes + field(local + 26, 2) + field(local + 28, 2);
    const int64_t data_bytes = field(at + 20, 4);
    if (field(at, 4) != 0x02014b50 || field(local, 4) != 0x04034b50 || name + name_bytes > end ||
        data + data_bytes > directory) {
      return {};
    }
    entries.push_back({.name = as_text(bytes.subspan(name, name_bytes)),
                       .stored = bytes.subspan(data, data_bytes),
                       .size = field(at + 24, 4),
                       .method = static_cast<uint32_t>(field(at + 10, 2)),
                       .is_encrypted = (field(at + 8, 2) & 1) != 0});
    at = name + name_bytes + field(at + 30, 2) + field(at + 32, 2);
  }
  return entries;
}

Tensor unzip(const ZipEntry& entry) {
  if (entry.is_encrypted || (!entry.is_stored() && entry.method != kDeflate)) {
    unsupported("its file '{}' is encrypted, or compressed by another method than deflate",
                entry.name);
  }
  if (entry.is_stored()) {
    require(entry.size == std::ssize(entry.stored), "its file '{}' is damaged", entry.name);
    return Tensor::copy_of(DType::kUInt8, {entry.size}, entry.stored);
  }
  Tensor content = Tensor::zeros(DType::kUInt8, {entry.size});
  // stb reads a little ahead, and takes the end of its input for an error.
  const Bytes stream(entry.stored.data(), entry.stored.size() + kZipSlack);
  require(inflate(stream, content.values<uint8_t>()), "its file '{}' is damaged", entry.name);
  return content;
}

}  // namespace skiff::tflite
