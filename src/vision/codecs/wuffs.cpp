// PNG, GIF and BMP, by Wuffs, whose decoders are proved to stay within their buffers.
#include <wuffs.h>

#include <optional>
#include <utility>
#include <vector>

#include "vision/codecs/codecs.h"

namespace skiff::vision {
namespace {

struct WuffsFormat {
  const char* name;
  wuffs_base__image_decoder* (*allocate)();
};

/// One pass over a file.
class WuffsReader {
 public:
  WuffsReader(WuffsFormat format, Bytes file)
      : name_(format.name),
        file_(file),
        source_(wuffs_base__ptr_u8__reader(const_cast<uint8_t*>(data_of(file)), file.size(), true)),
        decoder_(format.allocate()) {
    require(decoder_ != nullptr, "there is no memory for the {} decoder", name_);
    decoder_->set_report_metadata(WUFFS_BASE__FOURCC__EXIF, true);
    decoder_->set_quirk(WUFFS_GIF__QUIRK_IGNORE_TOO_MUCH_PIXEL_DATA, 1);  // as browsers do
    const auto status =
        past_exif([&] { return decoder_->decode_image_config(&config_, &source_); });
    if (status.repr == wuffs_base__note__i_o_redirect) {
      inner_file_ = told_range();
    } else {
      check(status);
    }
  }

  const wuffs_base__pixel_config& pixels() const { return config_.pixcfg; }
  /// The JPEG or PNG that a BMP may wrap.
  std::optional<Bytes> inner_file() const { return inner_file_; }
  /// PNG may state it after the pixels.
  int orientation() const { return orientation_; }

  /// Passes over the pixels of the frame before.
  std::optional<wuffs_base__frame_config> next_frame() {
    wuffs_base__frame_config frame = {};
    const auto status = past_exif([&] { return decoder_->decode_frame_config(&frame, &source_); });
    if (status.repr == wuffs_base__note__end_of_data) return std::nullopt;
    check(status);
    return frame;
  }

  /// Of this frame or a later one. After an error, the reader is of no more use.
  void draw(const wuffs_base__frame_config& frame, const PixelBuffer& canvas, bool blends) {
    while (decoder_->num_decoded_frame_configs() <= frame.index()) {
      require(next_frame().has_value(), "the {} is cut short", name_);
    }
    wuffs_base__pixel_config layout = {};
    layout.set(wuffs_pixel_format(canvas.format()), WUFFS_BASE__PIXEL_SUBSAMPLING__NONE,
               canvas.size().width, canvas.size().height);
    wuffs_base__pixel_buffer target = {};
    check(target.set_from_slice(&layout, {canvas.row(0), canvas.bytes()}));
    const auto work_bytes = static_cast<size_t>(decoder_->workbuf_len().max_incl);
    const std::unique_ptr<uint8_t[]> work(new uint8_t[work_bytes]);
    const auto blend = blends ? WUFFS_BASE__PIXEL_BLEND__SRC_OVER : WUFFS_BASE__PIXEL_BLEND__SRC;
    check(decoder_->decode_frame(&target, &source_, blend, {work.get(), work_bytes}, nullptr));
  }

 private:
  static uint32_t wuffs_pixel_format(PixelFormat format) {
    if (format == PixelFormat::kGrey) return WUFFS_BASE__PIXEL_FORMAT__Y;
    return format == PixelFormat::kRgb ? WUFFS_BASE__PIXEL_FORMAT__RGB
                                       : WUFFS_BASE__PIXEL_FORMAT__BGRA_NONPREMUL;
  }

  void check(wuffs_base__status status) const {
    if (!status.is_ok()) fail("the {} cannot be decoded: {}", name_, status.message());
  }

  /// The part of the file that the decoder has just reported.
  Bytes told_range() {
    wuffs_base__io_buffer unused = {};
    wuffs_base__more_information more = {};
    const wuffs_base__status status = decoder_->tell_me_more(&unused, &more, &source_);
    if (status.repr != wuffs_base__suspension__even_more_information) check(status);
    const auto in_file = [&](uint64_t at) { return std::min<uint64_t>(at, file_.size()); };
    const wuffs_base__range_ie_u64 range = more.metadata_raw_passthrough__range();
    return file_.first(in_file(range.max_excl)).subspan(in_file(range.min_incl));
  }

  template <class Step>
  wuffs_base__status past_exif(const Step& step) {
    wuffs_base__status status = step();
    for (; status.repr == wuffs_base__note__metadata_reported; status = step()) {
      const Bytes exif = told_range();
      if (exif.empty()) continue;
      orientation_ = exif_orientation(exif);
      source_.meta.ri = exif.data() + exif.size() - file_.data();
      told_range();  // which ends the report
    }
    return status;
  }

  const char* name_;
  Bytes file_;
  wuffs_base__io_buffer source_;
  wuffs_base__image_decoder::unique_ptr decoder_;
  wuffs_base__image_config config_ = {};
  std::optional<Bytes> inner_file_;
  int orientation_ = 1;
};

/// A file's frames. Those of an animation are each drawn over what the ones before have left.
class WuffsFrames {
 public:
  WuffsFrames(WuffsFormat format, Bytes file, WuffsReader& reader)
      : format_(format), file_(file), config_(reader.pixels()) {
    check_picture_size(config_.width(), config_.height());
    try {
      while (const auto frame = reader.next_frame()) frames_.push_back(*frame);
    } catch (const Error& error) {
      // A lone frame may well be whole, with only the file's last mark missing.
      if (frames_.size() != 1) lost_frames_ = error.what();
    }
    orientation_ = reader.orientation();
  }

  int count() const { return static_cast<int>(frames_.size()) + (lost_frames_.empty() ? 0 : 1); }

  Image frame(size_t index) {
    if (index == frames_.size()) throw Error(lost_frames_);
    return upright((count() == 1 ? still() : animated(index)).image().flattened(), orientation_);
  }

 private:
  PixelBuffer blank(PixelFormat format) const {
    return {format, config_.width(), config_.height()};
  }

  PixelBuffer still() const {
    const uint32_t stored = config_.pixel_format().repr;
    const bool is_grey =
        stored == WUFFS_BASE__PIXEL_FORMAT__Y || stored == WUFFS_BASE__PIXEL_FORMAT__Y_16BE;
    const bool is_rgb =
        stored == WUFFS_BASE__PIXEL_FORMAT__BGR || stored == WUFFS_BASE__PIXEL_FORMAT__RGB;
    const PixelBuffer pixels =
        blank(is_grey ? PixelFormat::kGrey : (is_rgb ? PixelFormat::kRgb : PixelFormat::kBgra));
    WuffsReader(format_, file_).draw(frames_[0], pixels, false);
    return pixels;
  }

  PixelBuffer animated(size_t index) {
    if (!ground_ || index < next_) {
      ground_ = blank(PixelFormat::kBgra);
      player_.reset();
      next_ = 0;
      is_ground_damaged_ = false;
    }
    while (next_ < index) {
      try {
        draw_next();
      } catch (const Error&) {
        continue;  // a later frame may cover it
      }
    }
    return draw_next();
  }

  PixelBuffer draw_next() {
    const wuffs_base__frame_config& frame = frames_[next_++];
    const bool blends = !frame.overwrite_instead_of_blend();
    const bool hides_ground =
        frame.bounds().contains_rect(config_.bounds()) && (!blends || frame.opaque_within_bounds());
    require(!is_ground_damaged_ || hides_ground, "it is drawn over a frame that is damaged");

    const bool was_damaged = std::exchange(is_ground_damaged_, true);  // unless all goes well
    const PixelBuffer shown = ground_->copy();
    std::unique_ptr<WuffsReader> player = std::move(player_);
    if (!player) player = std::make_unique<WuffsReader>(format_, file_);
    player->draw(frame, shown, blends);
    player_ = std::move(player);
    const bool stays = frame.disposal() != WUFFS_BASE__ANIMATION_DISPOSAL__RESTORE_PREVIOUS;
    is_ground_damaged_ = was_damaged && !stays;
    if (stays) ground_ = shown.copy();
    if (frame.disposal() == WUFFS_BASE__ANIMATION_DISPOSAL__RESTORE_BACKGROUND) {
      clear(frame.bounds());
    }
    return shown;
  }

  void clear(wuffs_base__rect_ie_u32 area) const {
    area = area.intersect(config_.bounds());
    for (uint32_t y = area.min_incl_y; y < area.max_excl_y; ++y) {
      std::fill_n(ground_->row(y) + size_t{4} * area.min_incl_x, size_t{4} * area.width(), 0);
    }
  }

  WuffsFormat format_;
  Bytes file_;
  wuffs_base__pixel_config config_;
  std::vector<wuffs_base__frame_config> frames_;
  std::string lost_frames_;  ///< why no more can be found, which counts as one more page
  int orientation_ = 1;
  std::optional<PixelBuffer> ground_;  ///< for frame `next_`
  std::unique_ptr<WuffsReader> player_;
  size_t next_ = 0;
  bool is_ground_damaged_ = false;
};

PageDecoder open_with_wuffs(WuffsFormat format, Bytes file) {
  WuffsReader reader(format, file);
  if (const std::optional<Bytes> inner = reader.inner_file()) {
    return format_of(as_text(*inner)) == FileFormat::kPng ? open_png(*inner) : open_jpeg(*inner);
  }
  const auto frames = std::make_shared<WuffsFrames>(format, file, reader);
  return {frames->count(), [frames](int index) { return frames->frame(index); }};
}

}  // namespace

PageDecoder open_png(Bytes file) {
  return open_with_wuffs({"PNG", wuffs_png__decoder__alloc_as__wuffs_base__image_decoder}, file);
}

PageDecoder open_gif(Bytes file) {
  return open_with_wuffs({"GIF", wuffs_gif__decoder__alloc_as__wuffs_base__image_decoder}, file);
}

PageDecoder open_bmp(Bytes file) {
  return open_with_wuffs({"BMP", wuffs_bmp__decoder__alloc_as__wuffs_base__image_decoder}, file);
}

}  // namespace skiff::vision
