// Loading models from C, and what they declare.
#include "c_api/handles.h"
#include "runtime/model_files.h"
#include "runtime/model_in_place.h"

namespace skiff::c_api {
namespace {

Limits or_default(const skiff_limits* limits) {
  return limits != nullptr ? *limits : skiff_limits();
}

std::vector<CustomOperator> or_none(const skiff_operators* operators) {
  return operators != nullptr ? *operators : skiff_operators();
}

std::span<const std::byte> bytes_at(const void* data, size_t bytes, const char* name) {
  if (bytes == 0) return {};
  return {static_cast<const std::byte*>(given(data, name)), bytes};
}

void describe(const std::vector<TensorInfo>& tensors, size_t index, skiff_tensor_info* info) {
  if (index >= tensors.size()) reject("{} is out of range", "index");
  const auto& [name, dtype, shape] = tensors[index];
  *given(info, "info") = {name.c_str(), static_cast<skiff_dtype>(dtype), shape ? shape->rank() : -1,
                          shape ? shape->begin() : nullptr};
}

}  // namespace

std::shared_ptr<const void> release_later(skiff_release* release, void* context) noexcept {
  static constexpr char kNotNull = 0;
  std::shared_ptr<const void> owner;
  attempt([&] {
    owner.reset(&kNotNull, [=](const void*) {
      if (release != nullptr) release(context);
    });
  });
  return owner;
}

}  // namespace skiff::c_api

using namespace skiff;
using namespace skiff::c_api;

skiff_status skiff_model_load(const char* path, const skiff_limits* limits, skiff_model** model) {
  return skiff_model_load_with(path, limits, nullptr, model);
}

skiff_status skiff_model_load_with(const char* path, const skiff_limits* limits,
                                   const skiff_operators* operators, skiff_model** model) {
  return create(model, [&] {
    return new skiff_model{
        Model::load(given(path, "path"), or_default(limits), or_none(operators))};
  });
}

skiff_status skiff_model_load_files(const char* graph, const char* parameters,
                                    const skiff_limits* limits, skiff_model** model) {
  return create(model, [&] {
    return new skiff_model{load_model_files(given(graph, "graph"), given(parameters, "parameters"),
                                            or_default(limits))};
  });
}

skiff_status skiff_model_load_memory(const void* data, size_t bytes, const void* parameters,
                                     size_t parameter_bytes, const skiff_limits* limits,
                                     skiff_model** model) {
  return skiff_model_load_memory_with(data, bytes, parameters, parameter_bytes, limits, nullptr,
                                      model);
}

skiff_status skiff_model_load_memory_with(const void* data, size_t bytes, const void* parameters,
                                          size_t parameter_bytes, const skiff_limits* limits,
                                          const skiff_operators* operators, skiff_model** model) {
  return create(model, [&] {
    return new skiff_model{Model::load(bytes_at(data, bytes, "data"),
                                       bytes_at(parameters, parameter_bytes, "parameters"),
                                       or_default(limits), or_none(operators))};
  });
}

skiff_status skiff_model_load_in_place(const void* data, size_t bytes, skiff_release* release,
                                       void* context, const skiff_limits* limits,
                                       skiff_model** model) {
  return skiff_model_load_in_place_with(data, bytes, release, context, limits, nullptr, model);
}

skiff_status skiff_model_load_in_place_with(const void* data, size_t bytes, skiff_release* release,
                                            void* context, const skiff_limits* limits,
                                            const skiff_operators* operators, skiff_model** model) {
  // Made first, so that every failure gives the memory back.
  const std::shared_ptr<const void> loan = release_later(release, context);
  return create(model, [&] {
    require(loan != nullptr, "out of memory");
    return new skiff_model{load_model_in_place(bytes_at(data, bytes, "data"), loan,
                                               or_default(limits), or_none(operators))};
  });
}

size_t skiff_model_input_count(const skiff_model* model) {
  return model != nullptr ? model->inputs().size() : 0;
}

size_t skiff_model_output_count(const skiff_model* model) {
  return model != nullptr ? model->outputs().size() : 0;
}

skiff_status skiff_model_input(const skiff_model* model, size_t index, skiff_tensor_info* info) {
  return attempt([&] { describe(given(model, "model")->inputs(), index, info); });
}

skiff_status skiff_model_output(const skiff_model* model, size_t index, skiff_tensor_info* info) {
  return attempt([&] { describe(given(model, "model")->outputs(), index, info); });
}

const char* skiff_model_format(const skiff_model* model) {
  return model != nullptr ? model->format().c_str() : nullptr;
}

const char* skiff_model_metadata(const skiff_model* model, const char* key) {
  if (model == nullptr || key == nullptr) return nullptr;
  for (const auto& [name, value] : model->metadata()) {
    if (name == key) return value.c_str();
  }
  return nullptr;
}

void skiff_model_destroy(skiff_model* model) { delete model; }
