// Binds Detector, and the drawing of its results.
#include "shared_task.h"

namespace skiff::python {
namespace {

nb::list detect(Shared<vision::Detector>& self, const Image& image) {
  return list_of(self.call(&vision::Detector::detect, image), [](const auto& found) {
    const auto [left, top, right, bottom] = found.box;
    return nb::make_tuple(found.index, to_python(found.label), found.score,
                          nb::make_tuple(left, top, right, bottom));
  });
}

}  // namespace

void bind_detector(nb::module_& module) {
  bind_task<vision::Detector>(module, "Detector").def("detect", detect);
  module.def("make_detector", open<vision::Detector, Model>);
  using DetectionTuple = std::tuple<int, nb::str, float, std::array<float, 4>>;
  module.def("draw_detections", [](const Image& image, const std::vector<DetectionTuple>& items) {
    std::vector<vision::Detection> detections;
    for (const auto& [index, label, score, box] : items) {
      detections.push_back({index, from_python(label), score, {box[0], box[1], box[2], box[3]}});
    }
    return without_gil([&] { return draw(image, detections); });
  });
}

}  // namespace skiff::python
