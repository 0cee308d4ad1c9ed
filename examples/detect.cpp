// Prints the objects in a picture, and draws them.
#include <skiff/vision.h>

#include <cstdio>

namespace vision = skiff::vision;

int main(int argc, char** argv) try {
  if (argc != 5) throw skiff::Error("usage: detect MODEL LABELS PICTURE DRAWING");
  vision::Detector detector(skiff::Model::load(argv[1]), {{"labels", argv[2]}});
  const vision::Image image = vision::Image::read(argv[3]);
  const std::vector<vision::Detection> detections = detector.detect(image);
  for (const vision::Detection& found : detections) {
    std::printf("%s at %.0f, %.0f\n", found.label.c_str(), found.box.left, found.box.top);
  }
  vision::draw(image, detections).write(argv[4]);
} catch (const skiff::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
