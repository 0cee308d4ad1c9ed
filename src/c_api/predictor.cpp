// Running models from C.
#include <cstring>

#include "c_api/handles.h"

namespace skiff::c_api {
namespace {

/// A wrapped output must end up in the caller's memory, which is where the caller will look.
void deliver(const Tensor& result, Tensor& wrapped, const std::string& name) {
  require(result.dtype() == wrapped.dtype() && result.shape() == wrapped.shape(),
          "output '{}' is {} {}, but the tensor wrapped for it is {} {}", name, result.dtype(),
          result.shape(), wrapped.dtype(), wrapped.shape());
  // The predictor computes elsewhere an output that overlaps an input.
  if (result.data() != wrapped.data() && result.bytes() > 0) {
    require(wrapped.data() != nullptr, "output '{}' cannot go to an OpenCL buffer", name);
    std::memcpy(wrapped.data(), result.data(), result.bytes());
  }
}

void hand_over(std::span<Tensor> results, skiff_tensor** outputs, const Model& model) {
  std::vector<std::unique_ptr<skiff_tensor>> made;
  for (size_t i = 0; i < results.size(); ++i) {
    if (outputs[i] == nullptr) {
      made.push_back(std::make_unique<skiff_tensor>());
    } else if (outputs[i]->wrapped) {
      deliver(results[i], outputs[i]->tensor, model.outputs()[i].name);
    }
  }
  // Nothing can fail from here on.
  size_t next = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    if (outputs[i] == nullptr) outputs[i] = made[next++].release();
    if (!outputs[i]->wrapped) outputs[i]->tensor = results[i];
  }
}

void run(skiff_predictor& handle, skiff_tensor* const* inputs, size_t input_count,
         skiff_tensor** outputs, size_t output_count) {
  const Model& model = handle.predictor.model();
  require(input_count == model.inputs().size() && output_count == model.outputs().size(),
          "the model has {} inputs and {} outputs, found {} and {}", model.inputs().size(),
          model.outputs().size(), input_count, output_count);
  handle.arguments.resize(input_count + output_count);
  const std::span<Tensor> feed = std::span(handle.arguments).first(input_count);
  const std::span<Tensor> results = std::span(handle.arguments).last(output_count);
  for (size_t i = 0; i < input_count; ++i) {
    feed[i] = given(given(inputs, "inputs")[i], "an entry of inputs")->tensor;
  }
  for (size_t i = 0; i < output_count; ++i) {
    const skiff_tensor* output = given(outputs, "outputs")[i];
    if (output == nullptr) continue;
    if (std::find(outputs, outputs + i, output) != outputs + i) {
      reject("{} has one tensor twice", "outputs");
    }
    results[i] = output->tensor;
  }
  handle.predictor.run_into(feed, results);
  hand_over(results, outputs, model);
}

}  // namespace
}  // namespace skiff::c_api

using namespace skiff;
using namespace skiff::c_api;

skiff_status skiff_predictor_create(const skiff_model* model, const skiff_options* options,
                                    skiff_predictor** predictor) {
  return create(predictor, [&] {
    const skiff_options defaults;
    return new skiff_predictor{
        Predictor(*given(model, "model"), options != nullptr ? *options : defaults)};
  });
}

skiff_status skiff_predictor_run(skiff_predictor* predictor, skiff_tensor* const* inputs,
                                 size_t input_count, skiff_tensor** outputs, size_t output_count) {
  const skiff_status status = attempt([&] {
    given(predictor, "predictor")->cancelled = false;
    run(*predictor, inputs, input_count, outputs, output_count);
  });
  if (predictor == nullptr) return status;
  predictor->arguments.clear();
  return status == SKIFF_ERROR && predictor->cancelled ? SKIFF_CANCELLED : status;
}

void skiff_predictor_cancel(skiff_predictor* predictor) {
  if (predictor == nullptr) return;
  // Marked on both sides, since a run that starts in between clears the first mark.
  predictor->cancelled = true;
  predictor->predictor.cancel();
  predictor->cancelled = true;
}

const char* skiff_predictor_device(skiff_predictor* predictor) {
  if (predictor == nullptr) return nullptr;
  return keep(predictor->device, [&] { return predictor->predictor.device(); });
}

const char* skiff_predictor_precision(skiff_predictor* predictor) {
  if (predictor == nullptr) return nullptr;
  return keep(predictor->precision, [&] { return predictor->predictor.precision(); });
}

const char* skiff_predictor_warning(skiff_predictor* predictor, size_t index) {
  if (predictor == nullptr) return nullptr;
  return keep_warning(predictor->warning, predictor->predictor, index);
}

skiff_status skiff_predictor_memory(const skiff_predictor* predictor, int64_t* weights,
                                    int64_t* activations) {
  return attempt([&] {
    const MemoryUse use = given(predictor, "predictor")->predictor.memory();
    *given(weights, "weights") = use.weights;
    *given(activations, "activations") = use.activations;
  });
}

skiff_status skiff_predictor_trim(skiff_predictor* predictor) {
  return attempt([&] { given(predictor, "predictor")->predictor.trim(); });
}

void skiff_predictor_destroy(skiff_predictor* predictor) { delete predictor; }
