// Prints the three likeliest classes of a picture.
#include <skiff/vision.h>

#include <cstdio>

namespace vision = skiff::vision;

int main(int argc, char** argv) try {
  if (argc != 4) throw skiff::Error("usage: classify MODEL LABELS PICTURE");
  vision::Classifier classifier(skiff::Model::load(argv[1]), {{"labels", argv[2]}});
  for (const vision::Class& found : classifier.classify(vision::Image::read(argv[3]), 3)) {
    std::printf("%.2f %s\n", found.score, found.label.c_str());
  }
} catch (const skiff::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
