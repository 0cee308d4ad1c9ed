#include "gpu/weights.h"

#include <bit>
#include <cstring>

#include "base/half.h"
#include "base/hash.h"
#include "base/math.h"

namespace skiff::gpu {
namespace {

/// The widest slice: four elements of eight bytes.
constexpr int64_t kSliceBytes = 32;

Bytes bytes_of(const Tensor& tensor) {
  return {static_cast<const std::byte*>(tensor.data()), tensor ? tensor.bytes() : 0};
}

/// The buffer that holds what `make` gives, made once for each form of `source` in a context.
SharedConstant cached(const GpuTarget& target, const Tensor& source, const std::string& form,
                      const std::function<Tensor()>& make) {
  const auto context = reinterpret_cast<uintptr_t>(target.context.get());
  return target.weights.get<ConstantBuffer>(source, skiff::format("gpu {} {}", context, form), [&] {
    const Tensor content = make();
    return WeightCache::Packed{upload(target, bytes_of(content)),
                               static_cast<int64_t>(content.bytes())};
  });
}

/// A weight's place is the sum of a part for its row (tap and input), its output and its group.
struct Places {
  std::vector<int64_t> rows;
  std::vector<int64_t> outputs;
  int64_t group_size = 0;
};

Places portable_places(const GemmWeights& filter) {
  const int64_t in_slices = slices_of(filter.inputs.size);
  const int64_t pair_size = slices_of(filter.outputs.size) * 8;
  Places places{.group_size = filter.taps.size * in_slices * 2 * pair_size};
  for (int64_t input = 0; input < filter.inputs.size; ++input) {
    for (int64_t tap = 0; tap < filter.taps.size; ++tap) {
      places.rows.push_back((tap * in_slices * 2 + input / 2) * pair_size + input % 2 * 4);
    }
  }
  for (int64_t output = 0; output < filter.outputs.size; ++output) {
    places.outputs.push_back(output / 4 * 8 + output % 4);
  }
  return places;
}

/// [block of 16 outputs][step of 32 inputs][mma's half of the block][its column][lane][8 inputs]
Places tensor_core_places(const GemmWeights& filter) {
  const int64_t tap_size = round_up(filter.inputs.size, 4);
  const int64_t block_size = ceil_div(filter.taps.size * tap_size, 32) * 512;
  Places places{.group_size = ceil_div(filter.outputs.size, 16) * block_size};
  for (int64_t input = 0; input < filter.inputs.size; ++input) {
    for (int64_t tap = 0; tap < filter.taps.size; ++tap) {
      const int64_t k = tap * tap_size + input;
      places.rows.push_back(k / 32 * 512 + k % 32);
    }
  }
  for (int64_t output = 0; output < filter.outputs.size; ++output) {
    const int64_t column = output % 16 / 4 * 2 + output % 2;
    places.outputs.push_back(output / 16 * block_size + output % 4 / 2 * 256 + column * 32);
  }
  return places;
}

template <class T, class Convert>
void scatter(const GemmWeights& filter, const float* weights, const Places& places, T* packed,
             const Convert& convert) {
  std::vector<int64_t> sources;
  for (int64_t input = 0; input < filter.inputs.size; ++input) {
    for (int64_t tap = 0; tap < filter.taps.size; ++tap) {
      sources.push_back(input * filter.inputs.stride + tap * filter.taps.stride);
    }
  }
  // Sixteen outputs at a time fill whole cache lines, and read few.
  constexpr int64_t kStrip = 16;
  for (int64_t group = 0; group < filter.groups.size; ++group) {
    for (int64_t first = 0; first < filter.outputs.size; first += kStrip) {
      const int64_t last = std::min(first + kStrip, filter.outputs.size);
      for (size_t row = 0; row < sources.size(); ++row) {
        const float* from = weights + group * filter.groups.stride + sources[row];
        T* to = packed + group * places.group_size + places.rows[row];
        for (int64_t output = first; output < last; ++output) {
          to[places.outputs[output]] = convert(from[output * filter.outputs.stride]);
        }
      }
    }
  }
}

/// G g G^T for each 3x3 filter g: [O,C,3,3] to [16,O,C].
Tensor winograd_transform(const Tensor& weights) {
  const int64_t filters = weights.elements() / 9;
  Tensor result(DType::kFloat32, {16, filters});
  const auto spread = [](float a, float b, float c) {
    return std::array{a, (a + b + c) / 2, (a - b + c) / 2, c};
  };
  const float* g = weights.values<float>().data();
  float* terms = result.values<float>().data();
  for (int64_t filter = 0; filter < filters; ++filter, g += 9) {
    const std::array columns{spread(g[0], g[3], g[6]), spread(g[1], g[4], g[7]),
                             spread(g[2], g[5], g[8])};
    for (int64_t y = 0; y < 4; ++y) {
      const std::array row = spread(columns[0][y], columns[1][y], columns[2][y]);
      for (int64_t x = 0; x < 4; ++x) terms[(y * 4 + x) * filters + filter] = row[x];
    }
  }
  return result;
}

Tensor packed_filter(const GemmWeights& filter, Packing packing) {
  const Places places =
      packing == Packing::kTensorCores ? tensor_core_places(filter) : portable_places(filter);
  const int64_t element_size = packing == Packing::kFloat ? 4 : 2;
  Tensor packed = Tensor::zeros(
      DType::kUInt8, {filter.start() + filter.groups.size * places.group_size * element_size});
  auto* biases = static_cast<float*>(packed.data());
  const int64_t outputs = filter.outputs.size;
  for (int64_t group = 0; filter.bias && group < filter.groups.size; ++group) {
    std::copy_n(
        filter.bias.values<float>().data() + (filter.groups_share_bias ? 0 : group * outputs),
        outputs, biases + group * round_up(outputs, 4));
  }

  const Tensor source = filter.winograd ? winograd_transform(filter.weights) : filter.weights;
  const float* weights = source.values<float>().data();
  void* body = biases + filter.start() / 4;
  if (packing == Packing::kFloat) {
    scatter(filter, weights, places, static_cast<float*>(body), [](float w) { return w; });
  } else {
    scatter(filter, weights, places, static_cast<uint16_t*>(body),
            [](float w) { return float_to_half(w); });
  }
  return packed;
}

Tensor packed_int8_filter(const GemmWeights& filter) {
  const int64_t in_slices = slices_of(filter.inputs.size);
  const int64_t steps = filter.taps.size * in_slices;
  const int64_t pitch = round_up(filter.outputs.size, 4);
  Tensor packed = Tensor::zeros(DType::kInt32, {filter.groups.size, steps + 1, pitch});
  for (int64_t channel = 0; channel < filter.groups.size * filter.outputs.size; ++channel) {
    const int64_t group = channel / filter.outputs.size;
    const int64_t output = channel % filter.outputs.size;
    const int8_t* from = filter.weights.values<int8_t>().data() + group * filter.groups.stride +
                         output * filter.outputs.stride;
    int32_t* words = packed.values<int32_t>().data() + group * (steps + 1) * pitch + output;
    for (int64_t tap = 0; tap < filter.taps.size; ++tap) {
      for (int64_t input = 0; input < filter.inputs.size; ++input) {
        const int8_t weight = from[input * filter.inputs.stride + tap * filter.taps.stride];
        reinterpret_cast<int8_t*>(&words[(tap * in_slices + input / 4) * pitch])[input % 4] =
            weight;
        words[steps * pitch] += weight;
      }
    }
  }
  return packed;
}

/// What tells two views of one tensor apart in the cache.
std::string runs_of(const GemmWeights& filter) {
  std::string text;
  for (const AxisRun& run : {filter.groups, filter.outputs, filter.inputs, filter.taps}) {
    text += skiff::format(" {}:{}", run.size, run.stride);
  }
  return text;
}

}  // namespace

int64_t GemmWeights::start() const {
  return round_up(groups.size * slices_of(outputs.size) * 16, 128);
}

SharedConstant upload(const GpuTarget& target, Bytes bytes) {
  std::vector<std::byte> padded;
  if (bytes.size() % kSliceBytes != 0 || bytes.empty()) {
    padded.assign(bytes.begin(), bytes.end());
    padded.resize(round_up(std::ssize(bytes) + 1, kSliceBytes));
    bytes = padded;
  }
  return std::make_shared<ConstantBuffer>(
      ConstantBuffer{target.context, target.context->make_constant(bytes)});
}

SharedConstant upload(const GpuTarget& target, const Tensor& tensor) {
  return cached(target, tensor, "dense", [&] { return tensor; });
}

SharedConstant upload_joined(const GpuTarget& target, std::span<const Tensor> tensors) {
  if (tensors.size() == 1) return upload(target, tensors[0]);
  std::string form = "joined";
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) {
    form += skiff::format(" {:x}", reinterpret_cast<uintptr_t>(tensor.data()));
    bytes += static_cast<int64_t>(tensor.bytes());
  }
  return cached(target, tensors[0], form, [&] {
    Tensor joined(DType::kUInt8, {bytes});
    auto* next = static_cast<std::byte*>(joined.data());
    for (const Tensor& tensor : tensors) {
      next = std::copy_n(bytes_of(tensor).data(), tensor.bytes(), next);
    }
    return joined;
  });
}

SharedConstant pack_filter(const GpuTarget& target, const GemmWeights& filter, Packing packing) {
  const std::string form =
      skiff::format("filter {} {} {} {:x}{}", static_cast<int>(packing), filter.winograd,
                    filter.groups_share_bias, hash_bytes(bytes_of(filter.bias)), runs_of(filter));
  return cached(target, filter.weights, form, [&] { return packed_filter(filter, packing); });
}

SharedConstant pack_side_by_side(const GpuTarget& target, const GemmWeights& first,
                                 std::span<const GemmWeights> others, Packing packing) {
  uint64_t hash = hash_bytes(bytes_of(first.bias));
  for (const GemmWeights& other : others) {
    hash = hash_bytes(bytes_of(other.weights), hash_bytes(bytes_of(other.bias), hash));
  }
  const std::string form = skiff::format("side by side {} {:x}", static_cast<int>(packing), hash);
  return cached(target, first.weights, form, [&] {
    const int64_t inputs = first.inputs.size;
    const int64_t each = first.outputs.size;
    const int64_t outputs = each * (1 + std::ssize(others));
    GemmWeights all{.weights = Tensor(DType::kFloat32, {inputs, outputs}),
                    .bias = Tensor::zeros(DType::kFloat32, {outputs}),
                    .outputs = {outputs, 1},
                    .inputs = {inputs, outputs}};
    for (int64_t start = 0; start < outputs; start += each) {
      const GemmWeights& part = start == 0 ? first : others[start / each - 1];
      for (int64_t input = 0; input < inputs; ++input) {
        std::copy_n(&part.weights.values<float>()[input * each], each,
                    &all.weights.values<float>()[input * outputs + start]);
      }
      if (part.bias)
        std::copy_n(part.bias.values<float>().data(), each, &all.bias.values<float>()[start]);
    }
    return packed_filter(all, packing);
  });
}

SharedConstant pack_int8_filter(const GpuTarget& target, const GemmWeights& filter) {
  return cached(target, filter.weights, "int8 filter" + runs_of(filter),
                [&] { return packed_int8_filter(filter); });
}

SharedConstant pack_depthwise(const GpuTarget& target, const Tensor& weights, const Tensor& bias) {
  return cached(target, weights, skiff::format("depthwise {:x}", hash_bytes(bytes_of(bias))), [&] {
    const int64_t channels = weights.shape()[0];
    const int64_t taps = weights.elements() / channels;
    const int64_t pitch = round_up(channels, 4);
    Tensor packed = Tensor::zeros(DType::kFloat32, {taps + 1, pitch});
    const std::span from = weights.values<float>();
    const std::span to = packed.values<float>();
    for (int64_t i = 0; i < std::ssize(from); ++i) to[i % taps * pitch + i / taps] = from[i];
    if (bias) std::copy_n(bias.values<float>().data(), channels, &to[taps * pitch]);
    return packed;
  });
}

float largest_weight(const GpuTarget& target, const Tensor& weights) {
  return *target.weights.get<float>(weights, "largest magnitude", [&] {
    constexpr uint32_t kInfinity = 0x7f800000;
    uint32_t largest = 0;
    for (const float weight : weights.values<float>()) {
      const uint32_t magnitude = std::bit_cast<uint32_t>(weight) & 0x7fffffffU;
      largest = std::max(largest, magnitude < kInfinity ? magnitude : 0);
    }
    return WeightCache::Packed{std::make_shared<float>(std::bit_cast<float>(largest))};
  });
}

}  // namespace skiff::gpu
