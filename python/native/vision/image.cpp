// Binds Image.
#include "shared_task.h"

namespace skiff::python {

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
  module.def("view_image", [](const ByteArray<>& pixels, int format, int width, int height) {
    return Image::view(static_cast<vision::PixelFormat>(format), width, height,
                       {pixels.data(), pixels.stride(0)});
  });
}

}  // namespace skiff::python
