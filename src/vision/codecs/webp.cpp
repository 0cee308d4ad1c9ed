// WebP, still and animated, by libwebp.
#include <webp/demux.h>

#include "vision/codecs/codecs.h"

namespace skiff::vision {
namespace {

constexpr const char* kDamagedWebp = "the WebP is damaged or cut short";

class WebpFile {
 public:
  explicit WebpFile(Bytes file) : data_{data_of(file), file.size()} {
    require(WebPGetFeatures(data_.bytes, data_.size, &features_) == VP8_STATUS_OK, kDamagedWebp);
    check_picture_size(features_.width, features_.height);
    const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks(WebPDemux(&data_),
                                                                          WebPDemuxDelete);
    require(chunks != nullptr, kDamagedWebp);
    count_ = static_cast<int>(WebPDemuxGetI(chunks.get(), WEBP_FF_FRAME_COUNT));
    WebPChunkIterator exif;
    if (WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif) != 0) {
      orientation_ = exif_orientation(std::as_bytes(std::span(exif.chunk.bytes, exif.chunk.size)));
    }
  }

  int count() const { return count_; }

  Image frame(int index) {
    const bool is_rgb = features_.has_alpha == 0 && features_.has_animation == 0;
    const PixelBuffer pixels(is_rgb ? PixelFormat::kRgb : PixelFormat::kRgba, features_.width,
                             features_.height);
    if (features_.has_animation != 0) {
      std::copy_n(play_to(index), pixels.bytes(), pixels.row(0));
    } else {
      const auto decode = is_rgb ? WebPDecodeRGBInto : WebPDecodeRGBAInto;
      require(decode(data_.bytes, data_.size, pixels.row(0), pixels.bytes(),
                     static_cast<int>(pixels.row_bytes())) != nullptr,
              kDamagedWebp);
    }
    return upright(pixels.image().flattened(), orientation_);
  }

 private:
  /// The player's own RGBA canvas.
  const uint8_t* play_to(int index) {
    require(index < first_damaged_, "the WebP is damaged at page {}", first_damaged_ + 1);
    if (!player_ || index < played_) {
      player_.reset(WebPAnimDecoderNew(&data_, nullptr));
      require(player_ != nullptr, kDamagedWebp);
      played_ = 0;
    }
    uint8_t* canvas = nullptr;
    for (int time = 0; played_ <= index; ++played_) {
      if (WebPAnimDecoderGetNext(player_.get(), &canvas, &time) != 0) continue;
      first_damaged_ = played_;
      fail(kDamagedWebp);
    }
    return canvas;
  }

  WebPData data_;
  WebPBitstreamFeatures features_{};
  int count_ = 0;
  int orientation_ = 1;
  std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> player_{nullptr,
                                                                             WebPAnimDecoderDelete};
  int played_ = 0;
  int first_damaged_ = INT32_MAX;
};

}  // namespace

PageDecoder open_webp(Bytes file) {
  const auto webp = std::make_shared<WebpFile>(file);
  return {webp->count(), [webp](int index) { return webp->frame(index); }};
}

}  // namespace skiff::vision
