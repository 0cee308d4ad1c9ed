// Models, predictors and devices. Tuples follow the fields of python/skiff/_report.py.
#include <nanobind/stl/string.h>

#include <deque>

#include "base/error.h"
#include "bindings.h"
#include "runtime/model_files.h"
#include "skiff/skiff.h"

namespace skiff::python {
namespace {

/// A Python object's contiguous memory, which stays put while this lives.
class Buffer {
 public:
  explicit Buffer(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(view_.buf), static_cast<size_t>(view_.len)};
  }

  Tensor as_tensor(DType dtype) const {
    require(static_cast<size_t>(view_.itemsize) == size_of(dtype), "the array is not {}", dtype);
    Shape shape;
    for (int axis = 0; axis < view_.ndim; ++axis) shape.push_back(view_.shape[axis]);
    return Tensor::view(dtype, shape, view_.buf);
  }

 private:
  Py_buffer view_{};
};

/// Views of a list of (name, dtype's name, contiguous array).
struct Inputs {
  explicit Inputs(const nb::list& items) {
    for (const nb::handle item : items) {
      const Buffer& buffer = buffers.emplace_back(item[2]);
      tensors.push_back({from_python(nb::cast<nb::str>(item[0])),
                         buffer.as_tensor(dtype_named(nb::cast<const char*>(item[1])))});
    }
  }

  std::deque<Buffer> buffers;
  NamedTensors tensors;
};

/// Python threads may share a predictor: they take turns.
class SharedPredictor {
 public:
  SharedPredictor(const Model& model, const Options& options) : predictor_(model, options) {}

  template <class Member, class... Args>
  auto call(Member member, const Args&... arguments) {
    return turns_.take([&] { return (predictor_.*member)(arguments...); });
  }

  /// The outputs and the warnings in one turn: each turn may wait for another thread's whole run.
  std::pair<NamedTensors, std::vector<std::string>> run(const NamedTensors& inputs) {
    return turns_.take([&] { return std::pair{predictor_.run(inputs), predictor_.warnings()}; });
  }

  void cancel() { predictor_.cancel(); }

 private:
  Turns turns_;
  Predictor predictor_;
};

nb::tuple tensor_tuple(const TensorInfo& tensor) {
  const auto size_or_none = [](int64_t size) { return size < 0 ? nb::none() : nb::cast(size); };
  nb::object shape = nb::none();
  if (tensor.shape) shape = nb::tuple(list_of(*tensor.shape, size_or_none));
  return nb::make_tuple(to_python(tensor.name), to_python(to_string(tensor.dtype)), shape);
}

nb::tuple node_tuple(const NodeReport& node) {
  return nb::make_tuple(to_python(node.name), node.op, node.device, to_python(node.reason),
                        list_of(node.inputs, to_python), list_of(node.outputs, tensor_tuple),
                        node.macs, node.precision);
}

nb::tuple step_tuple(const StepProfile& step) {
  nb::dict counters;
  for (const auto& [name, value] : step.counters) counters[name.c_str()] = value;
  return nb::make_tuple(to_python(step.name), step.kernel, step.device, step.precision,
                        step.start_seconds, step.seconds, step.macs, step.bytes, counters);
}

template <class Pairs>
nb::dict text_dict(const Pairs& pairs) {
  nb::dict dict;
  for (const auto& [key, value] : pairs) dict[to_python(key)] = to_python(value);
  return dict;
}

nb::list list_devices() {
  return list_of(without_gil(devices), [](const DeviceInfo& device) {
    return nb::make_tuple(device.name, to_python(device.description), device.available,
                          text_dict(device.properties));
  });
}

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def("inputs", [](const Model& model) { return list_of(model.inputs(), tensor_tuple); })
      .def("outputs", [](const Model& model) { return list_of(model.outputs(), tensor_tuple); })
      .def("format", &Model::format)
      .def("path", [](const Model& model) { return to_python(model.path()); })
      .def("metadata", [](const Model& model) { return text_dict(model.metadata()); });
  module.def("load_path", [](const nb::str& path, const Limits& limits, const nb::list& operators) {
    const std::string text = from_python(path);
    const std::vector<CustomOperator> own = custom_operators(operators);
    return without_gil([&] { return Model::load(text, limits, own); });
  });
  module.def("load_files", [](const nb::str& graph, const nb::str& parameters) {
    const std::string graph_path = from_python(graph);
    const std::string parameter_path = from_python(parameters);
    return without_gil([&] { return load_model_files(graph_path, parameter_path); });
  });
  module.def("load_bytes", [](nb::handle model, nb::handle parameters, const Limits& limits,
                              const nb::list& operators) {
    const Buffer model_buffer(model);
    const Buffer parameter_buffer(parameters);
    const std::vector<CustomOperator> own = custom_operators(operators);
    return without_gil(
        [&] { return Model::load(model_buffer.bytes(), parameter_buffer.bytes(), limits, own); });
  });
}

nb::tuple run(SharedPredictor& self, const nb::list& inputs) {
  const auto [outputs, warnings] = self.run(Inputs(inputs).tensors);
  nb::dict arrays;
  for (const auto& [name, tensor] : outputs) arrays[to_python(name)] = to_numpy(tensor);
  return nb::make_tuple(arrays, list_of(warnings, to_python));
}

nb::list profile(SharedPredictor& self, const nb::list& inputs) {
  return list_of(self.call(&Predictor::profile, Inputs(inputs).tensors), step_tuple);
}

nb::tuple inspect(SharedPredictor& self, const nb::list& inputs) {
  const PlanReport plan = self.call(&Predictor::inspect, Inputs(inputs).tensors);
  return nb::make_tuple(list_of(plan.nodes, node_tuple), list_of(plan.outputs, tensor_tuple),
                        plan.weight_bytes, plan.activation_bytes, list_of(plan.repairs, to_python));
}

nb::tuple memory(SharedPredictor& self) {
  const MemoryUse use = self.call(&Predictor::memory);
  return nb::make_tuple(use.weights, use.activations);
}

nb::tuple peak_rates(SharedPredictor& self) {
  const PeakRates rates = self.call(&Predictor::peak_rates);
  return nb::make_tuple(rates.macs_per_second, rates.bytes_per_second);
}

nb::list warnings(SharedPredictor& self) {
  return list_of(self.call(&Predictor::warnings), to_python);
}

void bind_predictor(nb::module_& module) {
  nb::class_<SharedPredictor>(module, "Predictor")
      .def("run", run)
      .def("profile", profile)
      .def("inspect", inspect)
      .def("memory", memory)
      .def("peak_rates", peak_rates)
      .def("warnings", warnings)
      .def("device", [](SharedPredictor& self) { return self.call(&Predictor::device); })
      .def("precision", [](SharedPredictor& self) { return self.call(&Predictor::precision); })
      .def("trim", [](SharedPredictor& self) { self.call(&Predictor::trim); })
      .def("cancel", &SharedPredictor::cancel);
  module.def("make_predictor", [](const Model& model, const Options& options) {
    return without_gil([&] { return new SharedPredictor(model, options); });
  });
}

}  // namespace

DType dtype_named(std::string_view name) {
  for (int code = 0; code <= static_cast<int>(kLastDType); ++code) {
    if (to_string(static_cast<DType>(code)) == name) return static_cast<DType>(code);
  }
  fail("there is no element type '{}'", name);
}

NamedTensors copy_inputs(const nb::list& items) {
  const Inputs inputs(items);
  NamedTensors copies;
  for (const auto& [name, tensor] : inputs.tensors) copies.push_back({name, tensor.clone()});
  return copies;
}

void bind_core(nb::module_& module) {
  bind_model(module);
  bind_predictor(module);
  module.def("devices", list_devices);
}

}  // namespace skiff::python
