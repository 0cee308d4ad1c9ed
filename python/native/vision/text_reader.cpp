// Binds the tasks of OCR, and what is made of their results.
#include "shared_task.h"

namespace skiff::python {
namespace {

using vision::TextLine;
using WordTuple = std::tuple<nb::str, float, Corners>;
using LineTuple = std::tuple<nb::str, float, Corners, std::vector<WordTuple>, int, int, bool>;

nb::tuple text_corners(const vision::Quad& corners) {
  return nb::tuple(
      list_of(corners, [](vision::Point point) { return nb::make_tuple(point.x, point.y); }));
}

nb::tuple line_tuple(const TextLine& line) {
  const nb::list words = list_of(line.words, [](const vision::TextWord& word) {
    return nb::make_tuple(to_python(word.text), word.score, text_corners(word.corners));
  });
  return nb::make_tuple(to_python(line.text), line.score, text_corners(line.corners), words,
                        line.paragraph, line.row, line.right_to_left);
}

std::vector<TextLine> lines_of(const std::vector<LineTuple>& items) {
  std::vector<TextLine> lines;
  for (const auto& [text, score, corners, words, paragraph, row, right_to_left] : items) {
    lines.push_back(
        {from_python(text), score, quad_of(corners), {}, paragraph, row, right_to_left});
    for (const auto& [word, word_score, word_corners] : words) {
      lines.back().words.push_back({from_python(word), word_score, quad_of(word_corners)});
    }
  }
  return lines;
}

void bind_text_tasks(nb::module_& module) {
  using vision::TextDetector;
  using vision::TextReader;
  using vision::TextRecognizer;
  bind_task<TextReader>(module, "TextReader")
      .def("read", [](Shared<TextReader>& self, const Image& image) {
        return list_of(self.call(&TextReader::read, image), line_tuple);
      });
  bind_task<TextDetector>(module, "TextDetector")
      .def("detect", [](Shared<TextDetector>& self, const Image& image) {
        return list_of(self.call(&TextDetector::detect, image), line_tuple);
      });
  bind_task<TextRecognizer>(module, "TextRecognizer")
      .def("recognize", [](Shared<TextRecognizer>& self, const Image& image) {
        return line_tuple(self.call(&TextRecognizer::recognize, image));
      });
  module.def("make_text_reader",
             [](const std::vector<Model>& models, const nb::dict& given, const Options& options) {
               vision::OcrModels named = {models.at(0), models.at(1)};
               if (models.size() > 2) named.cls = models[2];
               return open<TextReader>(named, given, options);
             });
  module.def("make_text_detector", open<TextDetector, Model>);
  module.def("make_text_recognizer", open<TextRecognizer, Model>);
}

}  // namespace

void bind_text_reader(nb::module_& module) {
  bind_text_tasks(module);
  module.def("draw_lines", [](const Image& image, const std::vector<LineTuple>& items) {
    const std::vector<TextLine> lines = lines_of(items);
    return without_gil([&] { return draw(image, lines); });
  });
  module.def("plain_text", [](const std::vector<LineTuple>& items) {
    return to_python(vision::plain_text(lines_of(items)));
  });
  module.def("hocr_start", [] { return to_python(vision::hocr_start()); });
  module.def("hocr_page", [](int width, int height, int index, const nb::str& file,
                             const std::vector<LineTuple>& items) {
    return to_python(vision::hocr_page({width, height, index, from_python(file)}, lines_of(items)));
  });
  module.def("hocr_end", [] { return to_python(vision::hocr_end()); });
}

}  // namespace skiff::python
