// Turns a photo into an ImageNet classifier's input, for the examples in both languages.
// The picture tasks do this and more; an application with its own decoder needs only the core.
#pragma once

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#include <stb/stb_image.h>

enum { kSide = 224, kInputFloats = 3 * kSide * kSide };

/// Writes [3, kSide, kSide] from the photo's centre. Gives 0 if the file cannot be read.
static int read_photo(const char* path, float* planes) {
  const float mean[] = {0.485F, 0.456F, 0.406F};
  const float deviation[] = {0.229F, 0.224F, 0.225F};
  int width = 0;
  int height = 0;
  int channels = 0;
  unsigned char* pixels = stbi_load(path, &width, &height, &channels, 3);
  if (!pixels) return 0;
  const long crop = (width < height ? width : height) * 7L / 8;
  for (int i = 0; i < kInputFloats; ++i) {
    const int channel = i / (kSide * kSide);
    const long y = (height - crop) / 2 + i / kSide % kSide * crop / kSide;
    const long x = (width - crop) / 2 + i % kSide * crop / kSide;
    const float level = pixels[(y * width + x) * 3 + channel];
    planes[i] = (level / 255 - mean[channel]) / deviation[channel];
  }
  stbi_image_free(pixels);
  return 1;
}
