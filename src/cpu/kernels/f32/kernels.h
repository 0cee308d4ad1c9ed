// The float micro-kernels of one instruction set, and the arguments that other types share with
// them.
//
// A micro-kernel only does arithmetic: it knows no tensors or threads, allocates nothing and cannot
// fail. Strides count elements. No kernel touches memory outside the elements that it is given.
#pragma once

#include <cstdint>

namespace skiff::cpu {

/// A rectangle of a result.
template <class T>
struct PatchOf {
  T* out;  ///< may be one of the sources of an element-wise kernel
  int64_t stride;
  int64_t rows;
  int64_t columns;
};
using Patch = PatchOf<float>;

/// What a kernel does to its sums while they are still in registers.
struct Activation {
  enum Kind : uint8_t {
    kNone,
    kClamp,      ///< clamp(x, low, high)
    kHardSwish,  ///< x * clamp(x * scale + offset, low, high)
    kLeaky,      ///< x < 0 ? x * slope : x, where the slope is `scale` or the column's own
  };
  Kind kind = kNone;
  float low = 0;
  float high = 0;
  float scale = 1;
  float offset = 0;
};

/// Where sums go: out = activation(sum + bias + residual).
struct Destination {
  float* out = nullptr;
  int64_t stride = 0;
  const float* bias = nullptr;      ///< optional, one for each column
  const float* residual = nullptr;  ///< optional
  int64_t residual_stride = 0;
  Activation activation;
  const float* slopes = nullptr;  ///< optional, one for each column
};

/// The left operand of a GEMM. A row is `taps` runs of `depth` floats. Without a table there is one
/// run, at data + row * stride. With one, each is at table[tap * stride + row], which is how a
/// convolution reads its windows in place.
struct GemmLhs {
  const float* data = nullptr;
  int64_t stride = 0;
  int64_t depth = 0;
  const float* const* table = nullptr;
  int64_t taps = 1;
};

/// The right operand, in panels of `width` columns, each stored [depth][width]. The last panel is
/// only as many vectors wide as it needs. A width of 1 asks for dot products along the depth.
struct GemmRhs {
  const float* data = nullptr;
  int64_t width = 0;
  int64_t depth = 0;
  /// Whether another such matrix follows in memory and is needed next, and so may be prefetched.
  bool has_next = false;
  /// Whether it is known to hold no NaN or infinity. Only then does a zero in A add nothing.
  bool is_finite = false;
};

struct GemmKernels {
  /// By a panel's width in vectors, less one.
  const int* tile_rows;
  int max_vectors;
  /// The residual may be the output itself.
  void (*multiply)(const GemmLhs& a, const GemmRhs& b, const Destination& c, int64_t rows,
                   int64_t columns);
  /// The panel width at which `multiply` skips A's zeros where they are many; 0 if it never does.
  int sparse_width = 0;
};

/// Shorter runs of A are never searched for zeros.
inline constexpr int64_t kShortestSparseRun = 32;
/// Nor are they skipped for fewer vectors of columns, whose sums would wait for each other.
inline constexpr int kFewestSparseSums = 6;

/// One output row of a depthwise convolution, over at least one vector of channels.
struct DepthwiseRow {
  const float* const* rows;  ///< for each kernel row; null in the padding
  int64_t pixel_stride;
  int64_t input_width;
  int64_t output_width;
  int64_t channels;
  /// [vector][pass][tap][lane], with the passes of dwconv.cpp. The last vector ends at the last
  /// channel, and may overlap its neighbour.
  const float* weights;
  int64_t kernel_height;
  int64_t kernel_width;
  int64_t stride;
  int64_t dilation;
  int64_t pad;
  /// The channels in each group, which divide a vector. More than 1 needs a kernel that is 3 wide,
  /// at a stride of 1 or 2 and with no dilation.
  int64_t group_width = 1;
};

/// A run of positions on one axis that a pooling window covers, and its share of the divisor.
struct PoolSpan {
  int64_t first;
  int64_t count;
  int64_t divisor;
  float scale;  ///< 1 / divisor
};

/// The windows of one output row of a pooling.
template <class T>
struct PoolRow {
  const T* input;    ///< the window's first row
  int64_t row_step;  ///< from one tap to the next
  int64_t column_step;
  int64_t pixel_stride;
  PoolSpan rows;
  const PoolSpan* columns;  ///< for each output pixel, which is a row of the patch
};

/// One term of a weighted sum.
struct Tap {
  int64_t offset;
  float weight;
};

struct PoolResizeKernels {
  void (*max_pool)(const PoolRow<float>& row, const Patch& patch);
  void (*average_pool)(const PoolRow<float>& row, const Patch& patch);
  /// For each row of the patch: the weighted sum of the runs under the next `count` taps.
  void (*blend)(const float* input, const Tap* taps, int64_t count, const Patch& patch);
};

/// The transforms of Winograd's F(tile x tile, 3 x 3). Transformed values lie `plane` floats apart,
/// one for each of the (tile + 2)^2 positions. Channels fill at least one vector.
struct WinogradKernels {
  int tile;
  /// From [9][count], for a count of whole vectors.
  void (*weights)(const float* taps, int64_t count, float* out, int64_t plane);
  /// From a pointer to each pixel of the patch.
  void (*input)(const float* const* pixels, int64_t channels, float* out, int64_t plane);
  /// Writes the top left `height` x `width` pixels of a tile, in an image `image_width` wide.
  void (*output)(const float* sums, int64_t plane, int64_t channels, const Destination& to,
                 int64_t image_width, int64_t height, int64_t width);
};

/// The instructions of the Map interpreter. Booleans are the floats 0 and 1.
enum class Opcode : uint8_t {
  kCopy,
  kNeg,
  kAbs,
  kSign,
  kFloor,
  kCeil,
  kRound,
  kSqrt,
  kExp,
  kTanh,
  kErf,
  kSigmoid,
  kIsZero,
  kIsNonZero,
  kIsNan,
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMin,
  kMax,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kLeaky,  ///< x < 0 ? x * y : x
  kSelect,
  kMulAdd,
  // These stand for several terms, and take their constants from an Activation.
  kClamp,
  kSaturate,     ///< as kClamp, but a NaN gives `low`
  kHardSigmoid,  ///< clamp(x * scale + offset, low, high)
  kHardSwish,
  kSwish,  ///< x * sigmoid(x * scale)
  kGelu,
};

/// An operand of an element-wise kernel. One that does not advance repeats a value along each row:
/// in floats it is a whole vector of that value, and in int8 a single element.
template <class T>
struct SourceOf {
  const T* data = nullptr;
  int64_t stride = 0;
  int64_t advances = 1;  ///< 0 or 1
};
using Source = SourceOf<float>;

using MapKernel = void (*)(const Source* sources, const Activation& constants, const Patch& patch);

struct MapKernels {
  MapKernel (*find)(Opcode opcode);
};

enum class Reduction : uint8_t { kSum, kMax, kMin };

struct NormRow {
  Source scale;  ///< optional; here one that does not advance is a single float
  Source bias;
  float epsilon;
  bool center;
};

/// Kernels that look along rows, or down columns. `out` may be `input`.
struct RowKernels {
  /// These multiply what they find by `scale`.
  float (*reduce_row)(Reduction kind, const float* input, int64_t count, float scale);
  void (*reduce_columns)(Reduction kind, const float* input, int64_t stride, int64_t rows,
                         int64_t columns, float scale, float* out);
  void (*softmax_rows)(const float* input, int64_t stride, bool log, const Patch& patch);
  void (*softmax_columns)(const float* input, int64_t stride, const Patch& patch);
  void (*normalize)(const Source& input, const NormRow& norm, const Patch& patch);
  /// From the gates' sums in the order i, o, f, c: updates the cell, and gives the hidden state.
  void (*lstm_cell)(const float* gates, int64_t size, float* cell, float* hidden);
};

/// The softmaxes of some queries, over the blocks of keys so far.
struct RunningSoftmaxes {
  float* maxima;
  float* totals;  ///< of exp((score - maximum) * scale)
  float scale;    ///< positive
};

/// What a query does to its scores for a block of keys.
struct ScoreMask {
  int64_t first;  ///< it sees the keys from here up to, but without, `end`
  int64_t end;
  const float* bias;  ///< optional
};

struct ScoreMasks {
  const ScoreMask* rows;
  float scale;
  float softcap;
  bool bias_advances;  ///< if not, a row's bias is a single float
};

struct AttentionKernels {
  /// scores = cap(scores * scale) + bias, and minus infinity for the keys that are not seen.
  void (*mask)(const ScoreMasks& masks, const Patch& scores);
  /// Replaces the scores by their terms in the softmaxes, which it brings up to date. `sums`, if
  /// there are any yet, are rescaled to the new maxima. Rows of scores have room for whole vectors.
  void (*weigh)(const RunningSoftmaxes& softmaxes, const Patch& scores, const Patch& sums);
  /// Divides each row by its total, which lie `step` apart. A total of 0 gives `blind`.
  void (*normalize)(const Source& sums, const float* totals, int64_t step, float blind,
                    const Patch& out);
  /// For too few queries to repay packing: scores = queries * keys^T.
  void (*score)(const Source& queries, const Source& keys, int64_t depth, const Patch& scores);
  /// The same for sums += weights * values, over `keys` keys.
  void (*mix)(const Source& weights, const Source& values, int64_t keys, const Patch& sums);
};

struct F32Kernels {
  const char* name;
  int lanes;
  const GemmKernels& gemm;
  /// Takes no residual.
  void (*depthwise)(const DepthwiseRow& row, const Destination& to);
  const PoolResizeKernels& pool_resize;
  const WinogradKernels (&winograd)[2];
  const MapKernels& map;
  const RowKernels& row;
  const AttentionKernels& attention;
};

/// The GEMM with operands of 16 bits, bf16 or fp16. Tensors stay in floats, so only its packed
/// weights differ.
struct HalfKernels {
  /// As Options::precision spells it.
  const char* precision;
  /// The columns in a vector of weights.
  int lanes;
  GemmKernels gemm;
  /// The room that one column of a panel takes.
  int64_t (*column_bytes)(int64_t depth);
  /// From a panel of floats, [depth][width].
  void (*pack)(const float* panel, int64_t depth, int64_t width, float* out);
  /// About how many times as fast as in floats it multiplies.
  int speedup;
};

inline constexpr int kMaxLanes = 16;
inline constexpr int64_t kFloatBytes = sizeof(float);
inline constexpr int64_t kLineBytes = 64;
inline constexpr int kLineFloats = kLineBytes / kFloatBytes;

}  // namespace skiff::cpu
