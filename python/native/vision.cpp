// Images and the picture tasks. Tuples follow the fields of the results in python/skiff/vision.py.
#include "skiff/vision.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace skiff::python {
namespace {

using vision::Image;
using Corners = std::array<std::array<float, 2>, 4>;
template <class... Constraints>
using QuantizedBounds = nb::ndarray<const uint8_t, nb::device::cpu, Constraints...>;

vision::Quad quad_of(const Corners& corners) {
  vision::Quad quad;
  for (size_t i = 0; i < quad.size(); ++i) quad[i] = {corners[i][0], corners[i][1]};
  return quad;
}

/// Python threads may share a task: they take turns.
template <class Task>
struct Shared {
  template <class Models>
  Shared(const Models& models, const vision::Settings& settings, const Options& options)
      : task(models, settings, options) {}

  template <class Member, class... Args>
  auto call(Member member, const Args&... arguments) {
    return turns.take([&] { return (task.*member)(arguments...); });
  }

  Task task;
  Turns turns;
};

template <class Task, class Models>
Shared<Task>* open(const Models& models, const nb::dict& given, const Options& options) {
  const vision::Settings settings = text_map(given);
  return without_gil([&] { return new Shared<Task>(models, settings, options); });
}

template <class Task>
nb::class_<Shared<Task>> bind_task(nb::module_& module, const char* name) {
  using Self = Shared<Task>;
  const auto setting_tuple = [](const vision::Setting& setting) {
    return nb::make_tuple(to_python(setting.name), to_python(setting.value),
                          to_python(setting.source));
  };
  return nb::class_<Self>(module, name)
      .def("settings", [=](Self& self) { return list_of(self.task.settings(), setting_tuple); })
      .def("device", [](Self& self) { return to_python(self.call(&Task::device)); })
      .def("warnings", [](Self& self) { return list_of(self.call(&Task::warnings), to_python); });
}

nb::list classify(Shared<vision::Classifier>& self, const Image& image, int top) {
  return list_of(self.call(&vision::Classifier::classify, image, top), [](const auto& found) {
    return nb::make_tuple(found.index, to_python(found.label), found.score);
  });
}

nb::list detect(Shared<vision::Detector>& self, const Image& image) {
  return list_of(self.call(&vision::Detector::detect, image), [](const auto& found) {
    const auto [left, top, right, bottom] = found.box;
    return nb::make_tuple(found.index, to_python(found.label), found.score,
                          nb::make_tuple(left, top, right, bottom));
  });
}

nb::tuple segment(Shared<vision::Segmenter>& self, const Image& image) {
  const auto [mask, regions] = self.call(&vision::Segmenter::segment, image);
  return nb::make_tuple(to_numpy(mask), list_of(regions, [](const vision::Region& region) {
                          return nb::make_tuple(region.index, to_python(region.label),
                                                region.pixels);
                        }));
}

nb::list read(Shared<vision::TextReader>& self, const Image& image) {
  const auto pair = [](vision::Point point) { return nb::make_tuple(point.x, point.y); };
  return list_of(self.call(&vision::TextReader::read, image), [&](const vision::TextLine& line) {
    return nb::make_tuple(to_python(line.text), line.score, nb::tuple(list_of(line.corners, pair)));
  });
}

void bind_tasks(nb::module_& module) {
  bind_task<vision::Classifier>(module, "Classifier").def("classify", classify);
  bind_task<vision::Detector>(module, "Detector").def("detect", detect);
  bind_task<vision::Segmenter>(module, "Segmenter").def("segment", segment);
  bind_task<vision::TextReader>(module, "TextReader").def("read", read);
  module.def("make_classifier", open<vision::Classifier, Model>);
  module.def("make_detector", open<vision::Detector, Model>);
  module.def("make_segmenter", open<vision::Segmenter, Model>);
  module.def("make_text_reader",
             [](const std::vector<Model>& models, const nb::dict& given, const Options& options) {
               vision::OcrModels named = {models.at(0), models.at(1)};
               if (models.size() > 2) named.cls = models[2];
               return open<vision::TextReader>(named, given, options);
             });
  module.def("preprocess", [](const Image& image, const nb::dict& given) {
    const vision::Settings settings = text_map(given);
    return to_numpy(without_gil([&] { return vision::preprocess(image, settings); }));
  });
}

/// Each draws a list of tuples.
void bind_drawing(nb::module_& module) {
  using ClassTuple = std::tuple<int, nb::str, float>;
  using DetectionTuple = std::tuple<int, nb::str, float, std::array<float, 4>>;
  using RegionTuple = std::tuple<int, nb::str, int64_t>;
  using LineTuple = std::tuple<nb::str, float, Corners>;
  module.def("draw_classes", [](const Image& image, const std::vector<ClassTuple>& items) {
    std::vector<vision::Class> classes;
    for (const auto& [index, label, score] : items)
      classes.push_back({index, from_python(label), score});
    return without_gil([&] { return draw(image, classes); });
  });
  module.def("draw_detections", [](const Image& image, const std::vector<DetectionTuple>& items) {
    std::vector<vision::Detection> detections;
    for (const auto& [index, label, score, box] : items) {
      detections.push_back({index, from_python(label), score, {box[0], box[1], box[2], box[3]}});
    }
    return without_gil([&] { return draw(image, detections); });
  });
  module.def(
      "draw_mask", [](const Image& image, const QuantizedBounds<nb::ndim<2>, nb::c_contig>& mask,
                      const std::vector<RegionTuple>& items) {
        const Shape shape(std::span(mask.shape_ptr(), 2));
        vision::Segmentation segmentation = {Tensor::view(DType::kUInt8, shape, mask.data())};
        for (const auto& [index, label, pixels] : items) {
          segmentation.regions.push_back({index, from_python(label), pixels});
        }
        return without_gil([&] { return draw(image, segmentation); });
      });
  module.def("draw_lines", [](const Image& image, const std::vector<LineTuple>& items) {
    std::vector<vision::TextLine> lines;
    for (const auto& [text, score, corners] : items)
      lines.push_back({from_python(text), score, quad_of(corners)});
    return without_gil([&] { return draw(image, lines); });
  });
}

void bind_image(nb::module_& module) {
  nb::class_<Image>(module, "Image")
      .def("width", &Image::width)
      .def("height", &Image::height)
      .def("rotated", &Image::rotated)
      .def("straightened",
           [](const Image& image, const Corners& corners) {
             return image.straightened(quad_of(corners));
           })
      .def("rgb",
           [](const Image& image) { return to_numpy(without_gil([&] { return image.rgb(); })); })
      .def("write", [](const Image& image, const nb::str& path) {
        const std::string text = from_python(path);
        without_gil([&] { image.write(text); });
      });
  module.def("read_image", [](const nb::str& path) {
    const std::string text = from_python(path);
    return without_gil([&] { return Image::read(text); });
  });
  module.def("decode_image", [](const nb::bytes& file) {
    const std::span bytes(static_cast<const std::byte*>(file.data()), file.size());
    return without_gil([&] { return Image::decode(bytes); });
  });
  // The caller has checked the array's shape against the format, and keeps the array alive.
  module.def("view_image", [](const QuantizedBounds<>& pixels, int format, int width, int height) {
    return Image::view(static_cast<vision::PixelFormat>(format), width, height,
                       {pixels.data(), pixels.stride(0)});
  });
}

}  // namespace

void bind_vision(nb::module_& module) {
  bind_image(module);
  bind_tasks(module);
  bind_drawing(module);
}

}  // namespace skiff::python
