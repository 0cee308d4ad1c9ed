// Paddle-Lite's C++ interface, run by Skiff. docs/paddle-lite.md maps one to the other.
//
// These headers are C++11 over Skiff's C interface, so a program keeps its compiler flags and links
// only libskiff. A failure throws std::runtime_error.
#pragma once

// Programs rely on Paddle-Lite's header to bring these in.
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "paddle_config.h"
#include "paddle_place.h"
#include "paddle_tensor.h"

namespace paddle {
namespace lite_api {

enum class LiteModelType { kProtobuf, kNaiveBuffer, UNK };

/// Skiff's fp16 works on every OpenCL device, so asking for it changes nothing.
inline bool IsOpenCLBackendValid(bool /*check_fp16*/ = false) {
  return !bridge::opencl_hardware().empty();
}

/// 1 for Adreno, 2 for Mali, 3 for PowerVR, 4 for another device, and -1 for none.
inline int GetOpenCLDeviceType() {
  const std::string hardware = bridge::opencl_hardware();
  int type = 1;
  for (const char* family : {"Adreno", "Mali", "PowerVR"}) {
    if (hardware.find(family) != std::string::npos) break;
    ++type;
  }
  return hardware.empty() ? -1 : type;
}

class PaddlePredictor {
 public:
  explicit PaddlePredictor(const ConfigBase& config) : PaddlePredictor(open(config)) {}
  PaddlePredictor(const PaddlePredictor&) = delete;
  PaddlePredictor& operator=(const PaddlePredictor&) = delete;

  std::unique_ptr<Tensor> GetInput(int index) { return handle_to(at(inputs_, index, "input")); }
  std::unique_ptr<const Tensor> GetOutput(int index) const {
    return handle_to(at(outputs_, index, "output"));
  }
  std::vector<std::string> GetInputNames() { return names_of(inputs_); }
  std::vector<std::string> GetOutputNames() { return names_of(outputs_); }

  /// These three give null for a name that is not found. Only inputs and outputs have names.
  std::unique_ptr<Tensor> GetInputByName(const std::string& name) { return find(inputs_, name); }
  std::unique_ptr<Tensor> GetMutableTensor(const std::string& name) { return find_any(name); }
  std::unique_ptr<const Tensor> GetTensor(const std::string& name) const { return find_any(name); }

  void Run() {
    std::vector<std::shared_ptr<skiff_tensor>> views;
    std::vector<skiff_tensor*> feed;
    for (const auto& input : inputs_) {
      views.push_back(input->view());
      feed.push_back(views.back().get());
    }
    bridge::check(skiff_predictor_run(predictor_.get(), feed.data(), feed.size(), results_.data(),
                                      results_.size()));
    for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i]->assign(results_[i]);
    while (const char* warning = skiff_predictor_warning(predictor_.get(), warned_)) {
      ++warned_;
      std::fprintf(stderr, "skiff: %s\n", warning);
    }
  }

  /// A predictor that shares the weights, for another thread.
  std::shared_ptr<PaddlePredictor> Clone(const std::vector<std::string>& /*private*/ = {}) {
    return std::shared_ptr<PaddlePredictor>(new PaddlePredictor(source_));
  }

  bool TryShrinkMemory() { return skiff_predictor_trim(predictor_.get()) == SKIFF_OK; }
  std::string GetVersion() const { return std::string("skiff ") + skiff_version(); }

  /// Writes `prefix`.nb in Skiff's own format, which MobileConfig opens.
  void SaveOptimizedModel(const std::string& prefix, LiteModelType type = LiteModelType::kProtobuf,
                          bool /*record_info*/ = false) {
    if (type != LiteModelType::kNaiveBuffer) {
      bridge::fail("Skiff writes no Paddle models: ask for LiteModelType::kNaiveBuffer");
    }
    const std::string path = prefix + ".nb";
    const char* const metadata[] = {bridge::kTargetKey, source_.opencl ? "opencl" : "cpu", nullptr};
    bridge::check(
        skiff_model_pack(source_.model.get(), path.c_str(), source_.stored_weights, metadata));
  }

  ~PaddlePredictor() {
    for (skiff_tensor* result : results_) skiff_tensor_destroy(result);
  }

 private:
  using Slots = std::vector<std::shared_ptr<bridge::Slot>>;

  /// All that clones share.
  struct Source {
    std::shared_ptr<skiff_model> model;
    std::shared_ptr<skiff_options> options;
    bool opencl;
    const char* stored_weights;
  };

  static Source open(const ConfigBase& config) {
    using bridge::Opener;
    const std::shared_ptr<skiff_model> model = Opener::model(config);
    const bool opencl = Opener::wants_opencl(config, model.get());
    return {model, Opener::options(config, opencl), opencl, Opener::stored_weights(config)};
  }

  explicit PaddlePredictor(Source source)
      : source_(std::move(source)),
        predictor_(bridge::make(skiff_predictor_destroy, skiff_predictor_create,
                                source_.model.get(), source_.options.get())),
        inputs_(make_slots(skiff_model_input_count, skiff_model_input)),
        outputs_(make_slots(skiff_model_output_count, skiff_model_output)),
        results_(outputs_.size()) {}

  Slots make_slots(decltype(skiff_model_input_count) count,
                   decltype(skiff_model_input) describe) const {
    Slots slots;
    for (size_t i = 0; i < count(source_.model.get()); ++i) {
      skiff_tensor_info info;
      bridge::check(describe(source_.model.get(), i, &info));
      slots.push_back(std::make_shared<bridge::Slot>());
      slots.back()->name = info.name;
      slots.back()->precision = bridge::precision_of(info.dtype);
      if (info.rank > 0) slots.back()->shape.assign(info.shape, info.shape + info.rank);
    }
    return slots;
  }

  static std::unique_ptr<Tensor> handle_to(const Slots::value_type& slot) {
    return std::unique_ptr<Tensor>(new Tensor(slot));
  }

  static Slots::value_type at(const Slots& slots, int index, const std::string& kind) {
    if (static_cast<size_t>(index) >= slots.size()) {
      bridge::fail("there is no " + kind + " " + std::to_string(index) + ": the model has " +
                   std::to_string(slots.size()));
    }
    return slots[static_cast<size_t>(index)];
  }

  static std::unique_ptr<Tensor> find(const Slots& slots, const std::string& name) {
    for (const auto& slot : slots) {
      if (slot->name == name) return handle_to(slot);
    }
    return nullptr;
  }

  std::unique_ptr<Tensor> find_any(const std::string& name) const {
    std::unique_ptr<Tensor> output = find(outputs_, name);
    return output ? std::move(output) : find(inputs_, name);
  }

  static std::vector<std::string> names_of(const Slots& slots) {
    std::vector<std::string> names;
    for (const auto& slot : slots) names.push_back(slot->name);
    return names;
  }

  Source source_;
  std::shared_ptr<skiff_predictor> predictor_;
  Slots inputs_;
  Slots outputs_;
  std::vector<skiff_tensor*> results_;  ///< owned, and reused from run to run
  size_t warned_ = 0;
};

template <class Config>
std::shared_ptr<PaddlePredictor> CreatePaddlePredictor(const Config& config) {
  return std::make_shared<PaddlePredictor>(config);
}

}  // namespace lite_api
}  // namespace paddle
