// Binds Detector with the drawing of its results, and DepthEstimator.
#include <nanobind/stl/optional.h>

#include <algorithm>

#include "shared_task.h"

namespace skiff::python {
namespace {

/// Width, height, and the runs as uint32 in the machine's byte order.
using MaskTuple = std::tuple<int, int, nb::bytes>;
using DetectionTuple =
    std::tuple<int, nb::str, float, std::array<float, 4>, std::vector<std::array<float, 3>>,
               std::optional<Corners>, std::optional<MaskTuple>>;

vision::Mask mask_of(const MaskTuple& item) {
  const auto& [width, height, runs] = item;
  vision::Mask mask = {width, height, std::vector<uint32_t>(runs.size() / sizeof(uint32_t))};
  const std::span target = std::as_writable_bytes(std::span(mask.runs));
  std::copy_n(static_cast<const std::byte*>(runs.data()), target.size(), target.data());
  return mask;
}

vision::Detection detection_of(const DetectionTuple& item) {
  const auto& [index, label, score, box, keypoints, corners, mask] = item;
  vision::Detection detection = {
      index, from_python(label), score, {box[0], box[1], box[2], box[3]}};
  for (const auto& [x, y, visible] : keypoints) detection.keypoints.push_back({x, y, visible});
  if (corners) detection.corners = quad_of(*corners);
  if (mask) detection.mask = mask_of(*mask);
  return detection;
}

nb::tuple detection_tuple(const vision::Detection& found) {
  const auto [left, top, right, bottom] = found.box;
  const nb::tuple keypoints(list_of(found.keypoints, [](vision::Keypoint point) {
    return nb::make_tuple(point.x, point.y, point.score);
  }));
  nb::object corners = nb::none();
  if (found.corners) {
    corners = nb::tuple(list_of(
        *found.corners, [](vision::Point point) { return nb::make_tuple(point.x, point.y); }));
  }
  nb::object mask = nb::none();
  if (found.mask) {
    const std::span runs = std::as_bytes(std::span(found.mask->runs));
    mask =
        nb::make_tuple(found.mask->width, found.mask->height, nb::bytes(runs.data(), runs.size()));
  }
  return nb::make_tuple(found.index, to_python(found.label), found.score,
                        nb::make_tuple(left, top, right, bottom), keypoints, corners, mask);
}

nb::list detect(Shared<vision::Detector>& self, const Image& image, std::optional<float> threshold,
                const std::vector<int>& indices, const std::vector<nb::str>& labels) {
  vision::DetectionFilter filter = {threshold, {indices.begin(), indices.end()}};
  for (const nb::str& label : labels) filter.classes.emplace_back(from_python(label));
  return list_of(self.call(&vision::Detector::detect, image, filter), detection_tuple);
}

void bind_depth_estimator(nb::module_& module) {
  using vision::DepthEstimator;
  bind_task<DepthEstimator>(module, "DepthEstimator")
      .def("estimate", [](Shared<DepthEstimator>& self, const Image& image) {
        return to_numpy(self.call(&DepthEstimator::estimate, image).depth);
      });
  module.def("make_depth_estimator", open<DepthEstimator, Model>);
}

}  // namespace

void bind_detector(nb::module_& module) {
  bind_task<vision::Detector>(module, "Detector")
      .def("detect", detect, nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  module.def("make_detector", open<vision::Detector, Model>);
  module.def("mask_pixels", [](const MaskTuple& item) {
    const vision::Mask mask = mask_of(item);
    return to_numpy(without_gil([&] { return mask.pixels(); }));
  });
  module.def("draw_detections", [](const Image& image, const std::vector<DetectionTuple>& items) {
    std::vector<vision::Detection> detections;
    std::ranges::transform(items, std::back_inserter(detections), detection_of);
    return without_gil([&] { return draw(image, detections); });
  });
  bind_depth_estimator(module);
}

}  // namespace skiff::python
