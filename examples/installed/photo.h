// Turns a photo into an ImageNet classifier's input, for the examples in both languages.
// An application with its own decoder needs only the core. So that these need no other library,
// they take a binary PPM file, which `djpeg photo.jpg > photo.ppm` makes.
#pragma once

#include <stdio.h>

enum { kSide = 224, kInputFloats = 3 * kSide * kSide };

/// Writes [3, kSide, kSide] from the photo's centre. Gives 0 if the file cannot be read.
static int read_photo(const char* path, float* planes) {
  const float mean[] = {0.485F, 0.456F, 0.406F};
  const float deviation[] = {0.229F, 0.224F, 0.225F};
  FILE* file = fopen(path, "rb");
  if (!file) return 0;
  long width = 0;
  long height = 0;
  int white = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): four digits cannot overflow
  int is_read = fscanf(file, "P6 %4ld %4ld %3d", &width, &height, &white) == 3 && white == 255;
  const long first_row = ftell(file) + 1;
  const long crop = (width < height ? width : height) * 7 / 8;
  for (int i = 0; is_read && i < kSide * kSide; ++i) {
    const long y = (height - crop) / 2 + i / kSide * crop / kSide;
    const long x = (width - crop) / 2 + i % kSide * crop / kSide;
    unsigned char pixel[3] = {0};
    is_read =
        fseek(file, first_row + (y * width + x) * 3, SEEK_SET) == 0 && fread(pixel, 3, 1, file);
    for (int channel = 0; channel < 3; ++channel) {
      const float level = pixel[channel];
      planes[channel * kSide * kSide + i] = (level / 255 - mean[channel]) / deviation[channel];
    }
  }
  fclose(file);
  return is_read;
}
