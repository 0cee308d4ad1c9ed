// Whitens the background of a picture.
#include <skiff/vision.h>

#include <cstdio>

namespace vision = skiff::vision;

int main(int argc, char** argv) try {
  if (argc != 4) throw skiff::Error("usage: segment MODEL PICTURE RESULT");
  vision::Segmenter segmenter(skiff::Model::load(argv[1]));
  const vision::Image image = vision::Image::read(argv[2]);
  const skiff::Tensor mask = segmenter.segment(image).mask;

  skiff::Tensor pixels = image.rgb();
  const std::span<uint8_t> levels = pixels.values<uint8_t>();
  const std::span<const uint8_t> classes = mask.values<uint8_t>();
  for (size_t i = 0; i < levels.size(); ++i) {
    if (classes[i / 3] == 0) levels[i] = 255;
  }
  vision::Image::view(vision::PixelFormat::kRgb, image.width(), image.height(), {levels.data()})
      .write(argv[3]);
} catch (const skiff::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
