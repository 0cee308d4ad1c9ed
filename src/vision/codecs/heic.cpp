// HEIC, by libheif, which also turns and crops a picture as the file says.
#include <vector>

#include "vision/codecs/codecs.h"

namespace skiff::vision {
namespace {

struct HeifContext;
struct HeifHandle;
struct HeifImage;

struct HeifStatus {
  int code;
  int subcode;
  const char* message;

  void check() const {
    if (code != 0) fail("the HEIC cannot be decoded: {}", message);
  }
};

/// The part of heif.h that is used.
struct Libheif {
  static constexpr int kColorspaceRgb = 1;
  static constexpr int kInterleavedRgb = 10;
  static constexpr int kInterleavedRgba = 11;
  static constexpr int kChannelInterleaved = 10;

  Libheif() { heif_init(nullptr).check(); }

  LoadedCodec library{kHeifFiles, "HEIC"};
  SKIFF_CODEC_FUNCTION(HeifStatus, heif_init, void*);
  SKIFF_CODEC_FUNCTION(HeifContext*, heif_context_alloc, void);
  SKIFF_CODEC_FUNCTION(void, heif_context_free, HeifContext*);
  SKIFF_CODEC_FUNCTION(HeifStatus, heif_context_read_from_memory_without_copy, HeifContext*,
                       const void*, size_t, const void*);
  SKIFF_CODEC_FUNCTION(int, heif_context_get_number_of_top_level_images, HeifContext*);
  SKIFF_CODEC_FUNCTION(int, heif_context_get_list_of_top_level_image_IDs, HeifContext*, uint32_t*,
                       int);
  SKIFF_CODEC_FUNCTION(HeifStatus, heif_context_get_image_handle, HeifContext*, uint32_t,
                       HeifHandle**);
  SKIFF_CODEC_FUNCTION(void, heif_image_handle_release, const HeifHandle*);
  SKIFF_CODEC_FUNCTION(int, heif_image_handle_get_ispe_width, const HeifHandle*);
  SKIFF_CODEC_FUNCTION(int, heif_image_handle_get_ispe_height, const HeifHandle*);
  SKIFF_CODEC_FUNCTION(int, heif_image_handle_has_alpha_channel, const HeifHandle*);
  SKIFF_CODEC_FUNCTION(int, heif_image_handle_is_premultiplied_alpha, const HeifHandle*);
  SKIFF_CODEC_FUNCTION(HeifStatus, heif_decode_image, const HeifHandle*, HeifImage**, int, int,
                       const void*);
  SKIFF_CODEC_FUNCTION(void, heif_image_release, const HeifImage*);
  SKIFF_CODEC_FUNCTION(int, heif_image_get_width, const HeifImage*, int);
  SKIFF_CODEC_FUNCTION(int, heif_image_get_height, const HeifImage*, int);
  SKIFF_CODEC_FUNCTION(const uint8_t*, heif_image_get_plane_readonly, const HeifImage*, int, int*);
};

const Libheif& libheif() {
  static const Libheif kLoaded;
  return kLoaded;
}

Image read_heic_picture(HeifContext* context, uint32_t id) {
  const Libheif& api = libheif();
  HeifHandle* handle = nullptr;
  api.heif_context_get_image_handle(context, id, &handle).check();
  const std::shared_ptr<HeifHandle> handle_owner(handle, api.heif_image_handle_release);
  check_picture_size(api.heif_image_handle_get_ispe_width(handle),
                     api.heif_image_handle_get_ispe_height(handle));

  const bool has_alpha = api.heif_image_handle_has_alpha_channel(handle) != 0;
  const int layout = has_alpha ? Libheif::kInterleavedRgba : Libheif::kInterleavedRgb;
  HeifImage* decoded = nullptr;
  api.heif_decode_image(handle, &decoded, Libheif::kColorspaceRgb, layout, nullptr).check();
  const std::shared_ptr<HeifImage> decoded_owner(decoded, api.heif_image_release);

  constexpr int kChannel = Libheif::kChannelInterleaved;
  int stride = 0;
  const uint8_t* rows = api.heif_image_get_plane_readonly(decoded, kChannel, &stride);
  const PixelBuffer pixels(has_alpha ? PixelFormat::kRgba : PixelFormat::kRgb,
                           api.heif_image_get_width(decoded, kChannel),
                           api.heif_image_get_height(decoded, kChannel));
  for (int64_t y = 0; y < pixels.size().height; ++y) {
    std::copy_n(rows + y * stride, pixels.row_bytes(), pixels.row(y));
  }
  return pixels.image().flattened(api.heif_image_handle_is_premultiplied_alpha(handle) != 0);
}

}  // namespace

PageDecoder open_heic(Bytes file) {
  const Libheif& api = libheif();
  const std::shared_ptr<HeifContext> context(api.heif_context_alloc(), api.heif_context_free);
  api.heif_context_read_from_memory_without_copy(context.get(), file.data(), file.size(), nullptr)
      .check();
  // Thumbnails, tiles and depth maps are not among these.
  const int count = api.heif_context_get_number_of_top_level_images(context.get());
  std::vector<uint32_t> ids(count);
  api.heif_context_get_list_of_top_level_image_IDs(context.get(), ids.data(), count);
  return {count,
          [context, ids](int index) { return read_heic_picture(context.get(), ids[index]); }};
}

}  // namespace skiff::vision
