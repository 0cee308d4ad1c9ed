#include "skiff/dtype.h"

#include <array>

namespace skiff {
namespace {

struct DTypeRow {
  std::string_view name;
  size_t size;
};

constexpr auto kDTypes = std::to_array<DTypeRow>({
    {"float32", 4},
    {"float16", 2},
    {"bfloat16", 2},
    {"float64", 8},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"bool", 1},
    {"float8_e4m3fn", 1},
    {"float8_e4m3fnuz", 1},
    {"float8_e5m2", 1},
    {"float8_e5m2fnuz", 1},
    {"float8_e8m0fnu", 1},
    {"float4_e2m1fn", 1},
    {"int4", 1},
    {"uint4", 1},
    {"int2", 1},
    {"uint2", 1},
});
static_assert(kDTypes.size() == static_cast<size_t>(kLastDType) + 1);

}  // namespace

size_t size_of(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].size; }
std::string_view to_string(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].name; }

}  // namespace skiff
