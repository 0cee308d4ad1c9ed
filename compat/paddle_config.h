// Paddle-Lite's MobileConfig and CxxConfig, and what they mean to Skiff.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "paddle_bridge.h"
#include "paddle_place.h"

namespace paddle {
namespace lite_api {

enum class L3CacheSetMethod { kDeviceL3Cache, kDeviceL2Cache, kAbsolute };

namespace bridge {

struct Opener;

/// The metadata that says "opencl" in a file that was made for it.
constexpr const char* kTargetKey = "paddle_lite.target";

}  // namespace bridge

class CxxModelBuffer {
 public:
  CxxModelBuffer() = default;
  CxxModelBuffer(std::string program, std::string params)
      : program_(std::move(program)), params_(std::move(params)) {}
  CxxModelBuffer(const char* program, size_t program_bytes, const char* params, size_t params_bytes)
      : program_(program, program + program_bytes), params_(params, params + params_bytes) {}

  const std::string& get_program() const { return program_; }
  const std::string& get_params() const { return params_; }
  bool is_empty() const { return program_.empty(); }

 private:
  std::string program_;
  std::string params_;
};

class ConfigBase {
 public:
  explicit ConfigBase(PowerMode mode = LITE_POWER_NO_BIND, int count = 1)
      : power_mode_(mode), threads_(count) {}

  void set_model_dir(const std::string& folder) { model_dir_ = folder; }
  const std::string& model_dir() const { return model_dir_; }
  void set_model_buffer(const char* program, size_t program_bytes, const char* params,
                        size_t params_bytes) {
    buffer_ = std::make_shared<CxxModelBuffer>(program, program_bytes, params, params_bytes);
  }
  bool is_model_from_memory() const { return buffer_ != nullptr; }
  bool model_from_memory() const { return is_model_from_memory(); }

  void set_threads(int count) { threads_ = count; }
  int threads() const { return threads_; }
  void set_x86_math_num_threads(int count) { x86_threads_ = count; }
  int x86_math_num_threads() const { return x86_threads_; }

  /// Skiff keeps its compiled programs and its tunings in `folder`/skiff_cache.
  void set_opencl_binary_path_name(const std::string& folder, const std::string& /*name*/) {
    if (!folder.empty()) cache_dir_ = folder + "/skiff_cache";
  }
  void set_opencl_tune(CLTuneMode mode = CL_TUNE_NONE, const std::string& folder = "",
                       const std::string& name = "", size_t /*repeats*/ = 4) {
    tune_mode_ = mode;
    if (cache_dir_.empty()) set_opencl_binary_path_name(folder, name);
  }
  void set_opencl_tune(CLTuneMode mode, size_t /*repeats*/) { tune_mode_ = mode; }
  void set_opencl_precision(CLPrecisionType type = CL_PRECISION_AUTO) { opencl_precision_ = type; }

  // The rest have no effect.
  void set_power_mode(PowerMode mode) { power_mode_ = mode; }
  PowerMode power_mode() const { return power_mode_; }
  void set_device_id(int) {}
  void add_discarded_pass(const std::string&) {}
  void set_subgraph_model_cache_dir(const std::string&) {}
  void set_metal_lib_path(const std::string&) {}
  void set_metal_use_mps(bool) {}
  void set_metal_use_aggressive(bool) {}
  void set_metal_use_memory_reuse(bool) {}
  bool check_nnadapter_device_name(const std::string&) { return false; }
  void set_nnadapter_device_names(const std::vector<std::string>&) {}
  void set_nnadapter_context_properties(const std::string&) {}
  void set_nnadapter_model_cache_dir(const std::string&) {}
  void set_nnadapter_model_cache_buffers(const std::string&, const std::vector<char>&) {}
  void set_nnadapter_dynamic_shape_info(
      const std::map<std::string, std::vector<std::vector<int64_t>>>&) {}

 protected:
  friend struct bridge::Opener;
  std::string model_file_;
  std::string param_file_;
  std::shared_ptr<CxxModelBuffer> buffer_;
  std::vector<Place> places_;
  bool quant_model_ = false;
  QuantType quant_type_ = QuantType::QUANT_INT16;

 private:
  std::string model_dir_;
  PowerMode power_mode_;
  int threads_;
  int x86_threads_ = 1;
  std::string cache_dir_;
  CLTuneMode tune_mode_ = CL_TUNE_NONE;
  CLPrecisionType opencl_precision_ = CL_PRECISION_AUTO;
};

/// For a file from `opt`, which runs on OpenCL if it was made for it.
class MobileConfig : public ConfigBase {
 public:
  void set_model_from_file(const std::string& path) {
    model_file_ = path;
    buffer_.reset();
  }
  void set_model_from_buffer(std::string content) {
    buffer_ = std::make_shared<CxxModelBuffer>(std::move(content), "");
  }
  void set_model_from_buffer(const char* content, size_t bytes) {
    set_model_from_buffer(std::string(content, bytes));
  }
  const std::string& lite_model_file() const { return model_file_; }
  /// False, so that a program that asks takes its fp32 model.
  bool check_fp16_valid() { return false; }

  // These have no effect.
  void set_precision_mode(PrecisionMode) {}
  void SetArmL3CacheSize(L3CacheSetMethod = L3CacheSetMethod::kDeviceL3Cache, int = -1) {}
};

/// For a Paddle model, which runs on OpenCL if that is among its places.
class CxxConfig : public ConfigBase {
 public:
  void set_model_file(const std::string& path) { model_file_ = path; }
  std::string model_file() const { return model_file_; }
  void set_param_file(const std::string& path) { param_file_ = path; }
  std::string param_file() const { return param_file_; }
  using ConfigBase::set_model_buffer;
  void set_model_buffer(std::shared_ptr<CxxModelBuffer> buffer) { buffer_ = std::move(buffer); }
  void set_valid_places(const std::vector<Place>& places) { places_ = places; }
  const std::vector<Place>& valid_places() const { return places_; }

  /// These two decide how SaveOptimizedModel stores weights.
  void set_quant_model(bool quantize) { quant_model_ = quantize; }
  void set_quant_type(QuantType type) { quant_type_ = type; }

  // These have no effect.
  void set_passes_internal(const std::vector<std::string>& = {}) {}
  void set_sparse_model(bool) {}
  void set_sparse_threshold(float) {}
  void set_nnadapter_subgraph_partition_config_path(const std::string&) {}
  void set_nnadapter_subgraph_partition_config_buffer(const std::string&) {}
  void set_nnadapter_mixed_precision_quantization_config_path(const std::string&) {}
  void set_nnadapter_mixed_precision_quantization_config_buffer(const std::string&) {}
};

namespace bridge {

/// Turns a config into Skiff's handles.
struct Opener {
  static std::shared_ptr<skiff_model> load(const CxxModelBuffer& buffer) {
    const std::string& program = buffer.get_program();
    const std::string& params = buffer.get_params();
    return make(skiff_model_destroy, skiff_model_load_memory, program.data(), program.size(),
                params.data(), params.size(), nullptr);
  }

  static std::shared_ptr<skiff_model> model(const ConfigBase& config) {
    if (config.buffer_) return load(*config.buffer_);
    if (!config.model_file_.empty() && !config.param_file_.empty()) {
      return make(skiff_model_destroy, skiff_model_load_files, config.model_file_.c_str(),
                  config.param_file_.c_str(), nullptr);
    }
    const std::string& path = config.model_file_.empty() ? config.model_dir_ : config.model_file_;
    return make(skiff_model_destroy, skiff_model_load, path.c_str(), nullptr);
  }

  static bool wants_opencl(const ConfigBase& config, const skiff_model* model) {
    const std::vector<Place>& places = config.places_;
    if (places.empty()) {
      const char* target = skiff_model_metadata(model, kTargetKey);
      return target != nullptr && std::strcmp(target, "opencl") == 0;
    }
    return std::any_of(places.begin(), places.end(),
                       [](const Place& place) { return place.target == TargetType::kOpenCL; });
  }

  /// As skiff_model_pack takes it.
  static const char* stored_weights(const ConfigBase& config) {
    if (!config.quant_model_) return "";
    return config.quant_type_ == QuantType::QUANT_INT8 ? "int8" : "fp16";
  }

  static std::shared_ptr<skiff_options> options(const ConfigBase& config, bool opencl) {
    auto made = make(skiff_options_destroy, skiff_options_create);
    const int threads = std::max({config.threads_, config.x86_threads_, 1});
    check(skiff_options_set_number(made.get(), "threads", threads));
    if (!opencl) return made;
    if (opencl_hardware().empty()) {
      std::fputs("skiff: there is no OpenCL device, so the model runs on the CPU\n", stderr);
      return made;
    }
    const char* const precisions[] = {"", "fp32", "fp16"};
    const double tune_seconds[] = {0, 2, 10, 60};
    check(skiff_options_set_text(made.get(), "device", "opencl"));
    check(skiff_options_set_text(made.get(), "precision", precisions[config.opencl_precision_]));
    check(skiff_options_set_text(made.get(), "cache_dir", config.cache_dir_.c_str()));
    check(skiff_options_set_number(made.get(), "tune_seconds", tune_seconds[config.tune_mode_]));
    return made;
  }
};

}  // namespace bridge
}  // namespace lite_api
}  // namespace paddle
