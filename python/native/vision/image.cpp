// Binds Image and Pages.
#include "shared_task.h"

namespace skiff::python {
namespace {

using vision::Pages;

vision::YuvRange yuv_range(bool is_full) {
  return is_full ? vision::YuvRange::kFull : vision::YuvRange::kLimited;
}

Image::YuvPlane yuv_plane(const ByteArray<nb::ndim<2>>& plane) {
  return {plane.data(), plane.stride(0), plane.stride(1)};
}

void bind_pages(nb::module_& module) {
  nb::class_<Pages>(module, "Pages")
      .def("size", &Pages::size)
      .def("at", [](const Pages& pages, int index) {
        return without_gil([&] { return pages.at(index); });
      });
  module.def("read_pages", [](const nb::str& path, double dpi) {
    const std::string text = from_python(path);
    return without_gil([&] { return Pages::read(text, {dpi}); });
  });
  module.def("decode_pages", [](const nb::bytes& file, double dpi) {
    const std::span bytes(static_cast<const std::byte*>(file.data()), file.size());
    return without_gil([&] { return Pages::decode(bytes, {dpi}); });
  });
}

}  // namespace

void bind_image(nb::module_& module) {
  nb::class_<Image>(module, "Image")
      .def("width", &Image::width)
      .def("height", &Image::height)
      .def("rotated", &Image::rotated)
      .def("straightened",
           [](const Image& image, const Corners& corners) {
             return image.straightened(quad_of(corners));
           })
      .def("flattened",
           [](const Image& image) { return without_gil([&] { return image.flattened(); }); })
      .def("rgb",
           [](const Image& image) { return to_numpy(without_gil([&] { return image.rgb(); })); })
      .def("write", [](const Image& image, const nb::str& path) {
        const std::string text = from_python(path);
        without_gil([&] { image.write(text); });
      });
  // The caller has checked the arrays' shapes against the format, and keeps the arrays alive.
  module.def("view_image",
             [](const ByteArray<>& pixels, int format, int width, int height, bool is_full_range) {
               return Image::view(static_cast<vision::PixelFormat>(format), width, height,
                                  {pixels.data(), pixels.stride(0)}, {}, yuv_range(is_full_range));
             });
  using Plane = ByteArray<nb::ndim<2>>;
  module.def("view_yuv420", [](const Plane& y, const Plane& u, const Plane& v, bool is_full_range) {
    return Image::view_yuv420(static_cast<int>(y.shape(1)), static_cast<int>(y.shape(0)),
                              yuv_plane(y), yuv_plane(u), yuv_plane(v), yuv_range(is_full_range));
  });
  bind_pages(module);
}

}  // namespace skiff::python
