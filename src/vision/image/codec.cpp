// Reads and writes picture files.
#include "vision/image/codec.h"

#include <climits>
#include <string>

#include "base/error.h"
#include "base/file.h"
#include "vision/image/stb.h"
#include "vision/image/storage.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

/// Lays the pixels over white, in place, and drops their alpha. The colour under a transparent
/// pixel is usually black, which would hide black text.
void flatten_on_white(uint8_t* pixels, int64_t count, int colours) {
  const uint8_t* from = pixels;
  for (int64_t i = 0; i < count; ++i, from += colours + 1) {
    const int alpha = from[colours];
    for (int colour = 0; colour < colours; ++colour) {
      *pixels++ = static_cast<uint8_t>((from[colour] * alpha + 255 * (255 - alpha) + 127) / 255);
    }
  }
}

/// stb takes an OS/2 palette for four colours shorter than it is, so four more are put after it.
std::string with_longer_palette(std::string_view file, uint32_t palette_end) {
  constexpr uint32_t kAdded = 4 * 3;
  constexpr size_t kFirstRowField = 10;
  std::string longer = std::string(file).insert(palette_end, kAdded, '\0');
  for (size_t i = 0; i < 4; ++i) {
    longer[kFirstRowField + i] = static_cast<char>((palette_end + kAdded) >> (8 * i));
  }
  return longer;
}

void append_to_string(void* text, void* bytes, int size) {
  static_cast<std::string*>(text)->append(static_cast<const char*>(bytes), size);
}

}  // namespace

Image Image::decode(std::span<const std::byte> file) {
  const PictureHeader header = read_picture_header(as_text(file));
  check_picture_size(header.width, header.height);
  std::string mended;
  if (header.os2_palette_end != 0) {
    mended = with_longer_palette(as_text(file), header.os2_palette_end);
    file = skiff::as_bytes(mended);
  }
  require(file.size() <= INT_MAX, "the file is past the limit of 2 GiB");
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const auto length = static_cast<int>(file.size());

  // The limit holds only if stb finds the same size in the header.
  Size size;
  int channels = 0;
  require(stbi_info_from_memory(bytes, length, &size.width, &size.height, &channels) != 0 &&
              size.width == header.width && std::abs(size.height) == header.height,
          "the {} has a damaged header", header.format);
  // stb misreports the channels of a grey or RGB PNG in which one colour is transparent.
  if (header.has_transparent_colour && channels % 2 == 1) ++channels;
  int ignored = 0;
  const std::shared_ptr<uint8_t> pixels(
      stbi_load_from_memory(bytes, length, &size.width, &size.height, &ignored, channels),
      stbi_image_free);
  require(pixels != nullptr, "the {} is damaged or cut short", header.format);

  const int colours = channels < 3 ? 1 : 3;
  if (channels > colours) flatten_on_white(pixels.get(), size.area(), colours);
  const Image image =
      own_image(colours == 1 ? PixelFormat::kGrey : PixelFormat::kRgb, size, pixels.get(), pixels);
  // Copied once, so that every later pass reads along rows.
  return header.orientation == 1 ? image : own_image(oriented(image, header.orientation).rgb());
}

Image Image::read(const std::string& path) {
  const MappedFile file(path);
  return within(skiff::format("cannot read '{}'", path), [&] { return decode(file.bytes()); });
}

std::string encode_picture(const Image& image, const std::string& path) {
  const std::string extension = lower_case(path.substr(std::min(path.rfind('.'), path.size())));
  const bool is_grey = image.storage().format == PixelFormat::kGrey;
  const int channels = is_grey ? 1 : 3;
  Tensor copy = image.rgb();
  const std::span<uint8_t> levels = copy.values<uint8_t>();
  for (size_t i = 0; is_grey && i < levels.size() / 3; ++i) levels[i] = levels[i * 3];

  std::string file;
  int succeeded = 0;
  if (extension == ".png") {
    succeeded = stbi_write_png_to_func(append_to_string, &file, image.width(), image.height(),
                                       channels, levels.data(), 0);
  } else if (extension == ".jpg" || extension == ".jpeg") {
    constexpr int kQuality = 92;  // above 90 stb keeps colour at full resolution
    succeeded = stbi_write_jpg_to_func(append_to_string, &file, image.width(), image.height(),
                                       channels, levels.data(), kQuality);
  } else if (extension == ".bmp") {
    succeeded = stbi_write_bmp_to_func(append_to_string, &file, image.width(), image.height(),
                                       channels, levels.data());
  } else {
    fail("cannot write '{}': the name must end in .png, .jpg, .jpeg or .bmp", path);
  }
  require(succeeded != 0, "cannot write '{}': out of memory", path);
  return file;
}

void Image::write(const std::string& path) const {
  write_file(path, as_bytes(encode_picture(*this, path)));
}

}  // namespace skiff::vision
