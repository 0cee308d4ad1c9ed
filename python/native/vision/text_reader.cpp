// Binds TextReader, and the drawing of its results.
#include "shared_task.h"

namespace skiff::python {
namespace {

nb::list read(Shared<vision::TextReader>& self, const Image& image) {
  const auto pair = [](vision::Point point) { return nb::make_tuple(point.x, point.y); };
  return list_of(self.call(&vision::TextReader::read, image), [&](const vision::TextLine& line) {
    return nb::make_tuple(to_python(line.text), line.score, nb::tuple(list_of(line.corners, pair)));
  });
}

}  // namespace

void bind_text_reader(nb::module_& module) {
  bind_task<vision::TextReader>(module, "TextReader").def("read", read);
  module.def("make_text_reader",
             [](const std::vector<Model>& models, const nb::dict& given, const Options& options) {
               vision::OcrModels named = {models.at(0), models.at(1)};
               if (models.size() > 2) named.cls = models[2];
               return open<vision::TextReader>(named, given, options);
             });
  using LineTuple = std::tuple<nb::str, float, Corners>;
  module.def("draw_lines", [](const Image& image, const std::vector<LineTuple>& items) {
    std::vector<vision::TextLine> lines;
    for (const auto& [text, score, corners] : items)
      lines.push_back({from_python(text), score, quad_of(corners)});
    return without_gil([&] { return draw(image, lines); });
  });
}

}  // namespace skiff::python
