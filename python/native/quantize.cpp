// The quantiser, for python/skiff/_quantize.py.
#include "tools/quantize/quantize.h"

#include <nanobind/stl/optional.h>

#include "base/file_ledger.h"
#include "bindings.h"
#include "runtime/model_state.h"
#include "skiff/vision/settings.h"
#include "tools/onnx_writer/write.h"
#include "tools/quantize_weights/quantize_weights.h"

namespace skiff::python {
namespace {

tools::QuantizeOptions quantize_options(const Model& model, const nb::dict& given) {
  tools::QuantizeOptions options{.method = from_python(nb::cast<nb::str>(given["method"])),
                                 .percentile = nb::cast<double>(given["percentile"]),
                                 .equalize = nb::cast<bool>(given["equalize"]),
                                 .correct_bias = nb::cast<bool>(given["bias_correction"]),
                                 .max_error = nb::cast<double>(given["max_error"]),
                                 .min_agreement = nb::cast<double>(given["min_agreement"]),
                                 .metadata = vision::settings_as_metadata(
                                     model, text_map(nb::cast<nb::dict>(given["settings"]))),
                                 .threads = nb::cast<int>(given["threads"])};
  for (const nb::handle name : given["keep_float"]) {
    options.keep_float.push_back(from_python(nb::str(name)));
  }
  return options;
}

nb::tuple layer_tuple(const tools::QuantizedLayer& layer) {
  const bool int8 = layer.float_reason.empty();
  return nb::make_tuple(to_python(layer.name), to_python(layer.op), int8 ? "int8" : "fp32",
                        int8 ? nb::none() : nb::object(to_python(layer.float_reason)), layer.macs,
                        layer.error, layer.sensitivity);
}

nb::tuple accuracy_tuple(const tools::Accuracy& accuracy) {
  return nb::make_tuple(accuracy.error, accuracy.agreement, accuracy.drift);
}

nb::tuple quantize(const Model& model, size_t count, const nb::callable& load, const nb::str& path,
                   const nb::dict& given, const nb::callable& progress) {
  const std::string file = from_python(path);
  const Network& network = model.state().network;
  if (network.check_file) network.check_file();
  const FileLedger ledger(network.files);
  note_output(file);
  tools::QuantizeOptions options = quantize_options(model, given);
  options.progress = [&](std::string_view stage, size_t done, size_t all) {
    const nb::gil_scoped_acquire held;
    progress(to_python(stage), done, all);
  };
  const tools::Samples samples{count, [&](size_t index) {
                                 const nb::gil_scoped_acquire held;
                                 return copy_inputs(nb::cast<nb::list>(load(index)));
                               }};
  const auto report = without_gil([&] { return tools::quantize(model, samples, file, options); });
  return nb::make_tuple(
      list_of(report.layers, layer_tuple), accuracy_tuple(report.accuracy),
      report.held_out ? nb::object(accuracy_tuple(*report.held_out)) : nb::none());
}

nb::list quantize_weights(const Model& model, const nb::str& path, const nb::str& weights,
                          int64_t block_size, const nb::list& keep_float) {
  const std::string file = from_python(path);
  const FileLedger ledger(model.state().network.files);
  note_output(file);
  tools::WeightOptions options{from_python(weights), block_size};
  for (const nb::handle name : keep_float) options.keep_float.push_back(from_python(nb::str(name)));
  options.on_layer = [] {
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
  const auto report = without_gil([&] { return tools::quantize_weights(model, file, options); });
  return list_of(report.layers, [](const tools::RoundedLayer& layer) {
    return nb::make_tuple(to_python(layer.name), to_python(layer.op), to_python(layer.precision),
                          layer.weights, layer.error);
  });
}

}  // namespace

void bind_quantize(nb::module_& module) {
  module.def("quantize", quantize);
  module.def("quantize_weights", quantize_weights);
  // For the writer's tests.
  module.def("write_onnx", [](const Model& model) {
    const std::string bytes = tools::write_onnx(model.state().network);
    return nb::bytes(bytes.data(), bytes.size());
  });
}

}  // namespace skiff::python
