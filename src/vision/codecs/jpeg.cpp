// JPEG, by libjpeg-turbo.
#include <csetjmp>
#include <cstdio>

// jpeglib.h needs <cstdio>. Without jpeglib.h before it, jerror.h numbers the warnings of another
// version of the library.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "vision/codecs/codecs.h"

namespace skiff::vision {
namespace {

/// libjpeg leaves an error by a long jump, as an exception cannot cross C on every system.
class JpegErrors : public jpeg_error_mgr {
 public:
  explicit JpegErrors(const char* context) : jpeg_error_mgr(), context_(context) {
    jpeg_std_error(this);
    error_exit = leave;
    emit_message = warn;
  }

  /// `calls` may hold nothing that has a destructor.
  template <class Calls>
  void guard(const Calls& calls) {
    if (setjmp(exit_) != 0) fail("{}: {}", context_, std::string_view(message_));
    calls();
  }

  bool has_passed_the_end() const { return has_passed_the_end_; }

 private:
  [[noreturn]] static void leave(j_common_ptr codec) {
    auto& self = *static_cast<JpegErrors*>(codec->err);
    self.format_message(codec, self.message_);
    std::longjmp(self.exit_, 1);
  }

  /// After three of its warnings libjpeg makes pixels up. A missing end marker loses none.
  static void warn(j_common_ptr codec, int /*level*/) {
    const int code = codec->err->msg_code;
    if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) {
      leave(codec);
    }
    if (code == JWRN_JPEG_EOF) static_cast<JpegErrors*>(codec->err)->has_passed_the_end_ = true;
  }

  const char* context_;
  std::jmp_buf exit_{};
  char message_[JMSG_LENGTH_MAX] = {};
  bool has_passed_the_end_ = false;
};

/// In place, to RGB and a spare byte. Files hold Adobe's inverted inks: 255 is none.
void rgb_from_inks(const PixelBuffer& pixels) {
  uint8_t* const end = pixels.row(pixels.size().height);
  for (uint8_t* pixel = pixels.row(0); pixel != end; pixel += 4) {
    for (int colour = 0; colour < 3; ++colour) {
      pixel[colour] = static_cast<uint8_t>((pixel[colour] * pixel[3] + 127) / 255);
    }
    pixel[3] = 255;
  }
}

class JpegReader {
 public:
  JpegReader() { info_.err = &errors_; }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info_); }

  /// `shrink` divides the sides by 1, 2, 4 or 8.
  Image read(Bytes file, unsigned shrink) {
    errors_.guard([&] {
      jpeg_create_decompress(&info_);
      jpeg_mem_src(&info_, data_of(file), static_cast<unsigned long>(file.size()));
      jpeg_save_markers(&info_, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&info_, TRUE);
      info_.scale_denom = shrink;
      jpeg_calc_output_dimensions(&info_);
    });
    check_picture_size(info_.image_width, info_.image_height);
    const PixelBuffer pixels(pixel_format(), info_.output_width, info_.output_height);
    info_.progress = &progress_;
    errors_.guard([&] {
      jpeg_start_decompress(&info_);
      while (info_.output_scanline < info_.output_height) {
        JSAMPROW row = pixels.row(info_.output_scanline);
        jpeg_read_scanlines(&info_, &row, 1);
      }
    });
    require(!errors_.has_passed_the_end() || has_every_scan(), "the JPEG is cut short");
    if (info_.out_color_space == JCS_CMYK) rgb_from_inks(pixels);
    return upright(pixels.image(), orientation());
  }

 private:
  /// Each scan is a pass over the picture, and takes only a few bytes. Encoders write about ten.
  static void limit_scans(j_common_ptr codec) {
    constexpr int kMaxScans = 500;
    const int scans = reinterpret_cast<j_decompress_ptr>(codec)->input_scan_number;
    if (scans > kMaxScans) ERREXIT1(codec, JERR_BAD_SCAN_SCRIPT, scans);
  }

  PixelFormat pixel_format() const {
    if (info_.out_color_space == JCS_GRAYSCALE) return PixelFormat::kGrey;
    if (info_.out_color_space == JCS_CMYK) return PixelFormat::kRgba;
    require(info_.out_color_space == JCS_RGB, "the JPEG is not grey, colour or CMYK");
    return PixelFormat::kRgb;
  }

  /// A file that ends between two scans gives no other sign of it.
  bool has_every_scan() const {
    if (info_.arith_code != 0) return false;  // whose decoder makes up missing bytes silently
    for (int part = 0; part < info_.num_components; ++part) {
      if (info_.comp_info[part].quant_table == nullptr) return false;
      if (info_.progressive_mode == 0) continue;
      const int* missing_bits = info_.coef_bits[part];
      if (std::count(missing_bits, missing_bits + DCTSIZE2, 0) != DCTSIZE2) return false;
    }
    return true;
  }

  int orientation() const {
    for (jpeg_saved_marker_ptr marker = info_.marker_list; marker; marker = marker->next) {
      const Bytes block = std::as_bytes(std::span(marker->data, marker->data_length));
      if (as_text(block).starts_with("Exif")) return exif_orientation(block);
    }
    return 1;
  }

  JpegErrors errors_{"the JPEG cannot be decoded"};
  jpeg_progress_mgr progress_ = {limit_scans};
  jpeg_decompress_struct info_{};
};

/// libjpeg's own grows by a malloc that, on Windows, may not be this program's.
struct JpegOutput : jpeg_destination_mgr {
  JpegOutput() : jpeg_destination_mgr() {
    init_destination = [](j_compress_ptr codec) { grow(codec); };
    empty_output_buffer = grow;
    term_destination = [](j_compress_ptr codec) {
      auto& self = *static_cast<JpegOutput*>(codec->dest);
      self.file.resize(self.file.size() - self.free_in_buffer);
    };
  }

  static boolean grow(j_compress_ptr codec) {
    auto& self = *static_cast<JpegOutput*>(codec->dest);
    const size_t written = self.file.size();
    self.free_in_buffer = written + 4096;
    self.file.resize(written + self.free_in_buffer);
    self.next_output_byte = reinterpret_cast<JOCTET*>(&self.file[written]);
    return TRUE;
  }

  std::string file;
};

}  // namespace

PageDecoder open_jpeg(Bytes file) {
  return {1, [file](int) { return JpegReader().read(file, 1); }};
}

void check_jpeg(Bytes file) { JpegReader().read(file, 8); }

std::string encode_jpeg(const PixelBuffer& pixels) {
  constexpr int kQuality = 92;
  JpegErrors errors("cannot write the JPEG");
  JpegOutput output;
  jpeg_compress_struct info{.err = &errors};
  const std::unique_ptr<jpeg_compress_struct, decltype(&jpeg_destroy_compress)> owner(
      &info, jpeg_destroy_compress);
  errors.guard([&] {
    jpeg_create_compress(&info);
    info.dest = &output;
    info.image_width = pixels.size().width;
    info.image_height = pixels.size().height;
    info.input_components = static_cast<int>(bytes_per_pixel(pixels.format()));
    info.in_color_space = info.input_components == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&info);
    jpeg_set_quality(&info, kQuality, TRUE);
    // Colour at full resolution keeps thin frames sharp.
    info.comp_info[0].h_samp_factor = info.comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(&info, TRUE);
    while (info.next_scanline < info.image_height) {
      JSAMPROW row = pixels.row(info.next_scanline);
      jpeg_write_scanlines(&info, &row, 1);
    }
    jpeg_finish_compress(&info);
  });
  return std::move(output.file);
}

}  // namespace skiff::vision
