// MatMulBnb4, whose 4-bit weights are entries of a codebook. No kernel looks those up, so they are
// unpacked here.
#include <array>

#include "base/convert.h"
#include "base/math.h"
#include "builder/axes.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

using Codebook = std::array<float, 16>;

constexpr Codebook kFloat4 = {0, 1 / 192.0F,  2 / 3.0F,  1,  1 / 3.0F,  0.5F,  1 / 6.0F,  0.25F,
                              0, -1 / 192.0F, -2 / 3.0F, -1, -1 / 3.0F, -0.5F, -1 / 6.0F, -0.25F};
/// QLoRA's NormalFloat: quantiles of the normal distribution.
constexpr Codebook kNormalFloat4 = {-1,           -0.6961928F,  -0.52507305F,  -0.39491749F,
                                    -0.28444138F, -0.18477343F, -0.091050036F, 0,
                                    0.0795803F,   0.1609302F,   0.2461123F,    0.33791524F,
                                    0.44070983F,  0.562617F,    0.72295684F,   1};

/// The codes run through [N, K] with the first of a byte in its high bits, and blocks ignore rows.
Tensor looked_up_weights(const Call& node) {
  const int64_t rows = node.integer("N");
  const int64_t depth = node.integer("K");
  const int64_t block = node.integer("block_size");
  require(rows > 0 && depth > 0 && block > 0, "K, N and block_size must be positive");
  const Tensor packed = node[1].constant();
  if (!packed || !node[2].constant()) unsupported("its weights are supported only as constants");
  const std::span codes = packed.values<uint8_t>();
  const std::vector scales = to_doubles(node[2].constant());
  const int64_t count = checked_mul(rows, depth);
  require(std::ssize(codes) == ceil_div(count, 2) && std::ssize(scales) == ceil_div(count, block),
          "{} weights in blocks of {} cannot be {} with scales {}", count, block, node[1].type(),
          node[2].type());

  const Codebook& book = node.flag("quant_type") ? kNormalFloat4 : kFloat4;
  const bool transposes = node.flag("transB", true);
  Tensor weights(DType::kFloat32, transposes ? Shape{depth, rows} : Shape{rows, depth});
  const std::span out = weights.values<float>();
  for (int64_t i = 0; i < count; ++i) {
    const int code = i % 2 == 0 ? codes[i / 2] >> 4 : codes[i / 2] & 15;
    out[transposes ? i % depth * rows + i / depth : i] =
        book[code] * static_cast<float>(scales[i / block]);
  }
  return weights;
}

Var matmul_bnb4(const Call& node) {
  node.ignore("training_mode");  // only keeps a kernel from caching
  const Tensor floats = looked_up_weights(node);
  // Half is within what any model may take, so only weights that many nodes name can run out.
  node.pay_for_bytes(floats.bytes() / 2);
  const Var weights = node.builder().constant(floats);
  return cast(matmul(cast(node[0], DType::kFloat32), weights), node[0].dtype());
}

constexpr OperatorImporter kCodebooks[] = {
    {"com.microsoft.MatMulBnb4", matmul_bnb4},
};

}  // namespace

OperatorImporters codebook_importers() { return kCodebooks; }

}  // namespace skiff::onnx
