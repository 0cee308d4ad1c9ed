// Prints the text in a picture.
#include <skiff/vision.h>

#include <cstdio>

namespace vision = skiff::vision;

int main(int argc, char** argv) try {
  if (argc != 5) throw skiff::Error("usage: ocr DET REC DICTIONARY PICTURE");
  vision::TextReader reader(
      {.det = skiff::Model::load(argv[1]), .rec = skiff::Model::load(argv[2])},
      {{"dict", argv[3]}});
  for (const vision::TextLine& line : reader.read(vision::Image::read(argv[4]))) {
    std::puts(line.text.c_str());
  }
} catch (const skiff::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
