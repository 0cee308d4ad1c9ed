// The enumerations of Paddle-Lite's interface, with its numbers, and Place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>
#include <type_traits>

#define TARGET(name) paddle::lite_api::TargetType::name
#define PRECISION(name) paddle::lite_api::PrecisionType::name
#define DATALAYOUT(name) paddle::lite_api::DataLayoutType::name

namespace paddle {
namespace lite_api {

// clang-format off
enum class TargetType {
  kUnk, kHost, kX86, kCUDA, kARM, kOpenCL, kAny, kFPGA, kNPU, kXPU, kBM, kMLU, kRKNPU, kAPU,
  kHuaweiAscendNPU, kImaginationNNA, kIntelFPGA, kMetal, kNNAdapter, NUM,
};
enum class PrecisionType {
  kUnk, kFloat, kInt8, kInt32, kAny, kFP16, kBool, kInt64, kInt16, kUInt8, kFP64, NUM,
};
enum class DataLayoutType {
  kUnk, kNCHW, kAny, kNHWC, kImageDefault, kImageFolder, kImageNW, kMetalTexture2DArray,
  kMetalTexture2D, NUM,
};
enum PowerMode {
  LITE_POWER_HIGH, LITE_POWER_LOW, LITE_POWER_FULL, LITE_POWER_NO_BIND, LITE_POWER_RAND_HIGH,
  LITE_POWER_RAND_LOW,
};
// clang-format on
enum PrecisionMode { LITE_PRECISION_NORMAL, LITE_PRECISION_LOW };
enum CLTuneMode { CL_TUNE_NONE, CL_TUNE_RAPID, CL_TUNE_NORMAL, CL_TUNE_EXHAUSTIVE };
enum CLPrecisionType { CL_PRECISION_AUTO, CL_PRECISION_FP32, CL_PRECISION_FP16 };
enum class QuantType { QUANT_INT8, QUANT_INT16 };

/// Bytes in one element; 0 for kUnk and kAny.
inline size_t PrecisionTypeLength(PrecisionType precision) {
  const size_t bytes[] = {0, 4, 1, 4, 0, 2, 1, 8, 2, 1, 8, 0};
  return bytes[static_cast<int>(precision)];
}

/// C++11 has no half-precision type, so programs hold its bits in uint16_t.
template <class T>
struct PrecisionTypeTrait {
  static constexpr PrecisionType Type() {
    return std::is_same<T, float>::value      ? PrecisionType::kFloat
           : std::is_same<T, double>::value   ? PrecisionType::kFP64
           : std::is_same<T, bool>::value     ? PrecisionType::kBool
           : std::is_same<T, int8_t>::value   ? PrecisionType::kInt8
           : std::is_same<T, uint8_t>::value  ? PrecisionType::kUInt8
           : std::is_same<T, int16_t>::value  ? PrecisionType::kInt16
           : std::is_same<T, uint16_t>::value ? PrecisionType::kFP16
           : std::is_same<T, int32_t>::value  ? PrecisionType::kInt32
           : std::is_same<T, int64_t>::value  ? PrecisionType::kInt64
                                              : PrecisionType::kUnk;
  }
};

/// Where a model may run. Only `target` matters to Skiff.
struct Place {
  Place() = default;
  Place(TargetType where, PrecisionType type = PrecisionType::kFloat,
        DataLayoutType order = DataLayoutType::kNCHW, int16_t index = 0)
      : target(where), precision(type), layout(order), device(index) {}

  bool is_valid() const {
    return target != TargetType::kUnk && precision != PrecisionType::kUnk &&
           layout != DataLayoutType::kUnk;
  }
  /// Such as "arm/float/NCHW".
  std::string DebugString() const {
    // clang-format off
    const char* const targets[] = {
        "unk", "host", "x86", "cuda", "arm", "opencl", "any", "fpga", "npu", "xpu", "bm", "mlu",
        "rknpu", "apu", "huawei_ascend_npu", "imagination_nna", "intel_fpga", "metal", "nnadapter"};
    const char* const precisions[] = {
        "unk", "float", "int8_t", "int32_t", "any", "float16", "bool", "int64_t", "int16_t",
        "uint8_t", "double"};
    const char* const layouts[] = {
        "unk", "NCHW", "any", "NHWC", "ImageDefault", "ImageFolder", "ImageNW",
        "MetalTexture2DArray", "MetalTexture2D"};
    // clang-format on
    return name_in(targets, target) + "/" + name_in(precisions, precision) + "/" +
           name_in(layouts, layout);
  }
  friend bool operator<(const Place& a, const Place& b) {
    return std::tie(a.target, a.precision, a.layout, a.device) <
           std::tie(b.target, b.precision, b.layout, b.device);
  }
  friend bool operator!=(const Place& a, const Place& b) { return a < b || b < a; }
  friend bool operator==(const Place& a, const Place& b) { return !(a != b); }

  TargetType target = TargetType::kUnk;
  PrecisionType precision = PrecisionType::kUnk;
  DataLayoutType layout = DataLayoutType::kUnk;
  int16_t device = 0;

 private:
  template <class Enum, size_t Count>
  static std::string name_in(const char* const (&names)[Count], Enum value) {
    static_assert(Count == static_cast<size_t>(Enum::NUM), "each value needs a name");
    return names[static_cast<size_t>(value) < Count ? static_cast<size_t>(value) : 0];
  }
};

}  // namespace lite_api

namespace lite {
using std::to_string;
}
}  // namespace paddle
