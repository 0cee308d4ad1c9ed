// TIFF, by libtiff.
#include <tiffio.h>

#include <cstdarg>
#include <cstdio>
#include <utility>
#include <vector>

#include "vision/codecs/codecs.h"
#include "vision/preprocess/resample.h"

namespace skiff::vision {
namespace {

/// libtiff's handle on a file in memory, before any page is chosen.
class TiffFile {
 public:
  /// With `evict`, it is for walking the directories, and holds little of the file at a time.
  explicit TiffFile(Bytes file, Evict evict = nullptr) : file_(file), evict_(std::move(evict)) {
    constexpr tmsize_t kLargestStrip = 8 * kMaxPixels;  // a whole page of 16-bit RGBA
    TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, kLargestStrip);
    TIFFOpenOptionsSetErrorHandlerExtR(options, note_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options, note_warning, this);
    tiff_.reset(TIFFClientOpenExt(
        "TIFF", evict_ ? "rhm" : "rh", this, read,
        [](thandle_t, void*, tmsize_t) { return tmsize_t{0}; }, seek, [](thandle_t) { return 0; },
        [](thandle_t self) { return toff_t{of(self).file_.size()}; }, map,
        [](thandle_t, void*, toff_t) {}, options));
    TIFFOpenOptionsFree(options);
    check(tiff_ != nullptr);
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }

  template <class Value>
  Value tag(uint32_t number, Value absent) const {
    TIFFGetField(get(), number, &absent);
    return absent;
  }

  bool has_error() const { return !error_.empty(); }
  /// The first complaint since the last call, as a message; empty if there was none.
  std::string take_error() {
    return error_.empty() ? "" : "the TIFF cannot be decoded: " + std::exchange(error_, "");
  }

  void check(bool has_succeeded) {
    const std::string error = take_error();
    if (!has_succeeded) throw Error(error.empty() ? "the TIFF is damaged" : error);
  }

 private:
  static TiffFile& of(thandle_t handle) { return *static_cast<TiffFile*>(handle); }

  static tmsize_t read(thandle_t handle, void* to, tmsize_t most) {
    TiffFile& self = of(handle);
    const Bytes rest = self.file_.subspan(std::min<toff_t>(self.position_, self.file_.size()));
    const size_t count = std::min<size_t>(most, rest.size());
    std::copy_n(rest.data(), count, static_cast<std::byte*>(to));
    self.position_ += count;
    if (self.evict_) self.evict_();
    return static_cast<tmsize_t>(count);
  }

  static toff_t seek(thandle_t handle, toff_t offset, int from) {
    TiffFile& self = of(handle);
    if (from != SEEK_SET) offset += from == SEEK_END ? self.file_.size() : self.position_;
    return self.position_ = offset;
  }

  static int map(thandle_t handle, void** data, toff_t* size) {
    *data = const_cast<std::byte*>(of(handle).file_.data());
    *size = of(handle).file_.size();
    return 1;
  }

  /// A Group 3 fax finds its place again on the next row, and real ones have a few bad rows.
  static int note_error(TIFF* /*tiff*/, void* handle, const char* module, const char* pattern,
                        va_list arguments) {
    const std::string_view source = module == nullptr ? "" : module;
    if (!of(handle).error_.empty() || source.starts_with("Fax3Decode")) return 1;
    char text[256];
    std::vsnprintf(text, sizeof text, pattern, arguments);
    of(handle).error_ = text;
    return 1;
  }

  /// These two decoders only warn when they have lost their place, and make up the rest.
  static int note_warning(TIFF* tiff, void* handle, const char* module, const char* pattern,
                          va_list arguments) {
    const std::string_view source = module == nullptr ? "" : module;
    const bool is_damage = source == "Fax4Decode" || source == "JPEGLib";
    return is_damage ? note_error(tiff, handle, module, pattern, arguments) : 1;
  }

  Bytes file_;
  Evict evict_;
  toff_t position_ = 0;
  std::string error_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

/// Where a page's directory is, or why it cannot be read.
struct TiffPage {
  uint64_t offset = 0;
  std::string error;
};

std::vector<TiffPage> list_tiff_pages(Bytes file, const Evict& evict) {
  TiffFile tiff(file, evict);
  const tdir_t directories = TIFFNumberOfDirectories(tiff.get());
  const std::string broken_chain = tiff.take_error();
  std::vector<TiffPage> pages;
  bool is_read = false;
  for (tdir_t index = 0; index < directories; ++index) {
    is_read = (is_read ? TIFFReadDirectory(tiff.get()) : TIFFSetDirectory(tiff.get(), index)) != 0;
    const std::string error = tiff.take_error();
    constexpr uint32_t kThumbnailOrMask = FILETYPE_REDUCEDIMAGE | FILETYPE_MASK;
    if (!is_read) {
      pages.push_back({0, error.empty() ? "its directory is damaged" : error});
    } else if (directories == 1 || (tiff.tag(TIFFTAG_SUBFILETYPE, 0U) & kThumbnailOrMask) == 0) {
      pages.push_back({TIFFCurrentDirOffset(tiff.get())});
    }
  }
  if (!broken_chain.empty()) pages.push_back({0, "the TIFF is damaged or cut short from here on"});
  return pages;
}

/// A fax has 204 pixels to the inch across and 98 down. Sparser ones are spread to be square.
Size size_with_square_pixels(const TiffFile& tiff, uint32_t width, uint32_t height) {
  check_picture_size(width, height);
  const double tallness =
      tiff.tag(TIFFTAG_XRESOLUTION, 0.0F) / double{tiff.tag(TIFFTAG_YRESOLUTION, 0.0F)};
  const double stretch = std::max(tallness, 1 / tallness);
  // A fine fax, at 204 by 196, is square enough. Nothing scans beyond four to one.
  if (!(stretch > 1.05 && stretch < 4.5))
    return {static_cast<int>(width), static_cast<int>(height)};
  const Size size = {static_cast<int>(std::lround(width * std::max(1 / tallness, 1.0))),
                     static_cast<int>(std::lround(height * std::max(tallness, 1.0)))};
  check_picture_size(size.width, size.height);
  return size;
}

Image grey_of(const PixelBuffer& rgba) {
  const PixelBuffer grey(PixelFormat::kGrey, rgba.size().width, rgba.size().height);
  const uint8_t* from = rgba.row(0);
  uint8_t* to = grey.row(0);
  for (size_t i = 0, count = grey.bytes(); i < count; ++i) to[i] = from[i * 4];
  return grey.image();
}

Image stretched(const Image& image, Size size) {
  const PixelBuffer levels(PixelFormat::kRgba, size.width, size.height);
  write_levels(image, {size_of(image), size, size}, {}, levels.row(0));
  const bool is_grey = image.storage().format == PixelFormat::kGrey;
  return is_grey ? grey_of(levels) : own_image(levels.image().rgb());
}

/// As stored: neither turned nor stretched.
Image tiff_pixels(TiffFile& tiff) {
  TIFFRGBAImage reader;
  char refusal[1024] = {};
  if (TIFFRGBAImageBegin(&reader, tiff.get(), /*stop at an error=*/1, refusal) == 0) {
    fail("this kind of TIFF is not supported: {}", std::string_view(refusal));
  }
  const std::unique_ptr<TIFFRGBAImage, decltype(&TIFFRGBAImageEnd)> owner(&reader,
                                                                          TIFFRGBAImageEnd);
  reader.req_orientation = reader.orientation;  // it can mirror, but not turn
  const PixelBuffer rgba(PixelFormat::kRgba, reader.width, reader.height);
  tiff.take_error();
  auto* const raster = reinterpret_cast<uint32_t*>(rgba.row(0));
  tiff.check(TIFFRGBAImageGet(&reader, raster, reader.width, reader.height) != 0 &&
             !tiff.has_error());

  uint16_t extras = 0;
  const uint16_t* kinds = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  const bool is_grey = reader.photometric <= PHOTOMETRIC_MINISBLACK;
  if (extras == 0 || kinds[0] == EXTRASAMPLE_UNSPECIFIED) {
    return is_grey ? grey_of(rgba) : rgba.image();
  }
  // libtiff premultiplies all but grey whose alpha lies beside it.
  const bool is_straight = is_grey && reader.isContig != 0 && kinds[0] == EXTRASAMPLE_UNASSALPHA;
  return rgba.image().flattened(!is_straight);
}

Image read_tiff_page(Bytes file, const TiffPage& page) {
  if (!page.error.empty()) throw Error(page.error);
  TiffFile tiff(file);
  tiff.check(TIFFSetSubDirectory(tiff.get(), page.offset) != 0);
  const Size size = size_with_square_pixels(tiff, tiff.tag(TIFFTAG_IMAGEWIDTH, 0U),
                                            tiff.tag(TIFFTAG_IMAGELENGTH, 0U));
  Image image = tiff_pixels(tiff);
  if (size != size_of(image)) image = stretched(image, size);
  const int orientation = tiff.tag<uint16_t>(TIFFTAG_ORIENTATION, 1);
  return upright(image, std::clamp(orientation, 1, 8));
}

}  // namespace

PageDecoder open_tiff(Bytes file, const Evict& evict) {
  const std::vector<TiffPage> pages = list_tiff_pages(file, evict);
  return {static_cast<int>(pages.size()),
          [file, pages](int index) { return read_tiff_page(file, pages[index]); }};
}

}  // namespace skiff::vision
