// What the bindings of the picture tasks share. Their tuples follow the fields of the results in
// python/skiff/vision.
#pragma once

#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "../bindings.h"
#include "skiff/vision.h"

namespace skiff::python {

using vision::Image;
using Corners = std::array<std::array<float, 2>, 4>;
template <class... Constraints>
using ByteArray = nb::ndarray<const uint8_t, nb::device::cpu, Constraints...>;

inline vision::Quad quad_of(const Corners& corners) {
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

void bind_image(nb::module_& module);
void bind_detector(nb::module_& module);
void bind_text_reader(nb::module_& module);

}  // namespace skiff::python
