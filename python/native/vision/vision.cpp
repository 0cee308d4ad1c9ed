// Binds Classifier, Segmenter and preprocess, and calls the bindings of the rest.
#include "shared_task.h"

namespace skiff::python {
namespace {

nb::list classify(Shared<vision::Classifier>& self, const Image& image, int top) {
  return list_of(self.call(&vision::Classifier::classify, image, top), [](const auto& found) {
    return nb::make_tuple(found.index, to_python(found.label), found.score);
  });
}

nb::tuple segment(Shared<vision::Segmenter>& self, const Image& image) {
  const auto [mask, regions] = self.call(&vision::Segmenter::segment, image);
  return nb::make_tuple(to_numpy(mask), list_of(regions, [](const vision::Region& region) {
                          return nb::make_tuple(region.index, to_python(region.label),
                                                region.pixels);
                        }));
}

void bind_classifier(nb::module_& module) {
  bind_task<vision::Classifier>(module, "Classifier").def("classify", classify);
  module.def("make_classifier", open<vision::Classifier, Model>);
  using ClassTuple = std::tuple<int, nb::str, float>;
  module.def("draw_classes", [](const Image& image, const std::vector<ClassTuple>& items) {
    std::vector<vision::Class> classes;
    for (const auto& [index, label, score] : items)
      classes.push_back({index, from_python(label), score});
    return without_gil([&] { return draw(image, classes); });
  });
}

void bind_segmenter(nb::module_& module) {
  bind_task<vision::Segmenter>(module, "Segmenter").def("segment", segment);
  module.def("make_segmenter", open<vision::Segmenter, Model>);
  using RegionTuple = std::tuple<int, nb::str, int64_t>;
  module.def("draw_mask", [](const Image& image, const ByteArray<nb::ndim<2>, nb::c_contig>& mask,
                             const std::vector<RegionTuple>& items) {
    const Shape shape(std::span(mask.shape_ptr(), 2));
    vision::Segmentation segmentation = {Tensor::view(DType::kUInt8, shape, mask.data())};
    for (const auto& [index, label, pixels] : items) {
      segmentation.regions.push_back({index, from_python(label), pixels});
    }
    return without_gil([&] { return draw(image, segmentation); });
  });
}

}  // namespace

void bind_vision(nb::module_& module) {
  bind_image(module);
  bind_classifier(module);
  bind_detector(module);
  bind_segmenter(module);
  bind_text_reader(module);
  module.def("preprocess", [](const Image& image, const nb::dict& given) {
    const vision::Settings settings = text_map(given);
    return to_numpy(without_gil([&] { return vision::preprocess(image, settings); }));
  });
}

}  // namespace skiff::python
