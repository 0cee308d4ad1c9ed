// The operators. Each struct holds one operator's attributes and documents its operands.
//
// Images are logically N, C and then their spatial axes; how they lie in memory is a back end's
// business. `x?` is an optional operand: its slot is always there, and holds kNone when it is
// absent. `!x` is a *shape operand*: the output's shape depends on its values, so it is a constant
// in every graph that a back end sees. Shape operands may have any integer type unless stated.
//
// Axes may count from the end, and padding may be automatic, until the graph is specialised to
// its input shapes. passes/specialize.h lists what holds after that.
#pragma once

#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/expr.h"
#include "ir/integers.h"
#include "ir/packed_matrix.h"
#include "skiff/shape.h"

namespace skiff {

struct CustomNode;
struct Graph;
struct Node;

/// A sliding window. Every list has one entry for each spatial axis.
struct Window {
  enum class Padding : uint8_t {
    kExplicit,
    kSameUpper,  ///< out = ceil(in / stride), with the odd cell of padding at the end
    kSameLower,  ///< the same, with the odd cell at the beginning
  };
  Shape kernel;
  Shape strides;
  Shape dilations;
  Shape pads_begin;
  Shape pads_end;
  Padding padding = Padding::kExplicit;

  /// Stride 1, dilation 1, no padding.
  static Window of(const Shape& kernel);
  int rank() const { return kernel.rank(); }
  /// The cells from a window's first tap to its last.
  int64_t extent(int axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
};

namespace op {

/// Conv, ConvTranspose and both MatMuls share their operand slots: x, weights, bias?, and then the
/// epilogue's own operands. In the epilogue, operand 0 is the sum with its bias, and operand i is
/// the node's input kBiasSlot + i, which broadcasts to the output's shape. An epilogue changes
/// neither the shape nor the type.
inline constexpr size_t kBiasSlot = 2;

/// x [N,C,...], weights [O,C/groups,kernel...], bias? [O]
struct Conv {
  Window window;
  int64_t groups = 1;
  Expr epilogue;
  MaybeIntegerMath integers;
};

/// x [N,C,...], weights [C,O/groups,kernel...], bias? [O]
/// out = (in - 1) * stride + extent - pads_begin - pads_end. A negative pad adds cells that hold
/// only the bias, which is how output padding is said. Automatic padding gives in * stride.
struct ConvTranspose {
  Window window;
  int64_t groups = 1;
  /// If not empty: the output's spatial sizes. With explicit padding, pads_end yields to them.
  Shape output_size;
  Expr epilogue;
  MaybeIntegerMath integers;
};

/// a [...,M,K], b [...,K,N], bias? [N]; NumPy's rules for batches and for operands of rank 1.
struct MatMul {
  Expr epilogue;
  MaybeIntegerMath integers;
};

/// x [...,depth], weights, bias? [columns] -> [...,columns], where x is float32 and the weights are
/// the uint8 list that holds `matrix`.
struct PackedMatMul {
  /// What becomes of x first. Products of rounded values are summed in integers.
  enum class Rounding : uint8_t {
    kNone,
    /// Each block of a row becomes round(x * (127 / m)) times m / 127, where m is its largest
    /// magnitude. A block with a NaN or an infinity becomes NaN. The file allows this rounding and
    /// does not ask for it.
    kBlocks,
    /// As DynamicQuantizeLinear and back. The matrix is one block of bytes, with whole zero points.
    kTensor,
  };
  PackedMatrix matrix;
  Rounding rounding = Rounding::kNone;
  /// With one or two axes, the node is a Conv of one group. Its depth is [kernel...,channels].
  Window window;
  Expr epilogue;
};

/// weights, indices -> float32 [indices...,depth]: columns of `matrix`, as the rows of an embedding
/// table. So a tied table and the output layer are one constant.
struct PackedGather {
  PackedMatrix matrix;
};

/// x [N,C,...] -> y, and with `indices` each maximum's int64 row-major position in x.
/// A window with no input cell gives 0.
struct Pool {
  enum class Kind : uint8_t { kMax, kAverage };
  enum class Rounding : uint8_t {
    kFloor,
    kCeil,        ///< Paddle: the last window is never dropped
    kCeilInside,  ///< ONNX: dropped if it would start in the end padding
  };
  Kind kind = Kind::kMax;
  Window window;
  Rounding rounding = Rounding::kFloor;
  /// An average divides by the taps inside the padded input, and not by those inside the input.
  bool count_padding = false;
  /// window.kernel is the output size, and output i covers floor(i*in/out) to ceil((i+1)*in/out).
  bool adaptive = false;
  bool indices = false;
  MaybeIntegerMath integers;
};

/// x, !sizes?, !scales? (float), !roi? (float: starts, then ends). One of sizes and scales is
/// there, with an entry for each of `axes`. Scales give out = floor(in * scale).
/// ir/resize.h turns all this into taps.
struct Resize {
  enum class Mode : uint8_t { kNearest, kLinear, kCubic };
  /// ONNX's coordinate transformation modes.
  enum class Transform : uint8_t {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kAlignCorners,
    kAsymmetric,
    kHalfPixelForNearest,
    kCropAndResize,
  };
  enum class Nearest : uint8_t { kRoundPreferFloor, kRoundPreferCeil, kFloor, kCeil };
  enum class Aspect : uint8_t { kStretch, kNotLarger, kNotSmaller };
  Mode mode = Mode::kNearest;
  Transform transform = Transform::kHalfPixel;
  Nearest nearest = Nearest::kRoundPreferFloor;
  Aspect aspect = Aspect::kStretch;
  Shape axes;  ///< empty means all
  float cubic_a = -0.75F;
  float extrapolation = 0;
  bool exclude_outside = false;
  bool antialias = false;
  /// Paddle: a source coordinate is the float32 product of a float32 ratio (0 for an output of
  /// size 1) and the position. That decides which pixel is nearest at a tie.
  bool float_ratio = false;
  MaybeIntegerMath integers;
};

/// x [N,C,...], grid [N,out...,spatial rank], innermost coordinate first, in -1..1
struct GridSample {
  enum class Padding : uint8_t { kZeros, kBorder, kReflection };
  Resize::Mode mode = Resize::Mode::kLinear;
  Padding padding = Padding::kZeros;
  bool align_corners = false;
};

/// x, !axes? (absent: all; empty: none). kArgMax and kArgMin take one axis and give int64.
struct Reduce {
  enum class Kind : uint8_t { kSum, kMean, kMax, kMin, kProduct, kArgMax, kArgMin };
  Kind kind = Kind::kSum;
  bool keep_dims = true;
  bool last_index = false;  ///< which of equal extremes kArgMax and kArgMin report
  MaybeIntegerMath integers;
};

/// x, !axis: a running sum or product.
struct Cumulative {
  bool product = false;
  bool exclusive = false;
  bool reverse = false;
};

/// x
struct Softmax {
  int64_t axis = -1;
  bool log = false;
};

/// x, scale?, bias?: (x - mean) / sqrt(variance + epsilon) * scale + bias, with statistics over the
/// axes from `axis` to the last. Scale and bias broadcast to x.
struct Norm {
  int64_t axis = -1;
  float epsilon = 1e-5F;
  bool center = true;  ///< false takes the mean as 0, which is RMS normalisation
};

/// The expression's operands, which broadcast as in NumPy.
struct Map {
  Expr expr;
};

/// x, scale, zero_point?, which both broadcast to x: clamp(round(x / scale) + zero_point).
/// A NaN gives `min`.
struct Quantize {
  DType dtype = DType::kInt8;
  int64_t min = -128;
  int64_t max = 127;
  bool ties_away = false;  ///< otherwise ties go to even
  /// A hint: the scale and the zero point are those that DynamicQuantizeLinear finds for x.
  bool is_dynamic = false;
};

/// x, scale, zero_point?, which both broadcast to x: (x - zero_point) * scale, of scale's type.
struct Dequantize {};

/// codes, scales, zero_points? -> `shape`: (code - zero_point) * scale, of the scales' type. Only
/// an importer makes one, of constants, and optimize() then packs or folds it.
///
/// The codes are a stream of bits in bytes of any shape, lowest bits first. The scales have `shape`
/// but for one entry for each block along `axis`. So have the zero points, unless there is only
/// one.
struct DequantizeBlocks {
  Shape shape;
  int64_t stride = 0;  ///< the codes from one row of the last axis to the next
  int64_t axis = 0;
  int64_t block = 1;
  int64_t bits = 4;
  bool is_signed = false;
  bool allows_rounding = false;  ///< whether a product with it may have Rounding::kBlocks
};

/// a, b: int8 tensors that broadcast as in NumPy. Gives requantize(sum, scale, bounds), where sum
/// is (a - zeros[0]) * weights[0] + (b - zeros[1]) * weights[1], or (a - zeros[0]) * (b -
/// zeros[1]).
struct QuantizedBinary {
  enum class Kind : uint8_t { kAdd, kMul };
  Kind kind = Kind::kAdd;
  std::array<int8_t, 2> zeros{};
  std::array<int16_t, 2> weights{};  ///< for kAdd, whose scale is then a power of two
  FixedPointMultiplier scale;
  QuantizedBounds bounds;
};

/// x, table [256], both int8 -> table[x + 128]: any function of one quantised tensor.
struct LookupTable {
  static constexpr int64_t kEntries = 256;
};

/// x, !argument?: the same elements in the same order.
struct Reshape {
  enum class Kind : uint8_t {
    kShape,      ///< the new shape: -1 is inferred, and 0 copies the input's size on that axis
    kExact,      ///< the same, but 0 means 0
    kSqueeze,    ///< the axes to drop, which must have size 1; absent: all of size 1
    kSqueezeIf,  ///< the axes to drop if they have size 1
    kUnsqueeze,  ///< the axes of the output that are new
    kMerge,      ///< the first and the last of a run of axes that become one
    kMatrix,     ///< one axis, up to the rank: [product of those before, product of the rest]
  };
  Kind kind = Kind::kShape;
};

/// x. Output axis i is input axis permutation[i]. An empty permutation reverses the axes.
struct Transpose {
  Shape permutation;
};

/// x, !starts, !ends, !axes?, !steps?; negative positions count from the end, then are clamped.
struct Slice {};

/// One or more tensors.
struct Concat {
  int64_t axis = 0;
};

/// x, !pads (all begins, then all ends; a negative one crops), value? (one element), !axes?
struct Pad {
  enum class Mode : uint8_t { kConstant, kReflect, kEdge, kWrap };
  Mode mode = Mode::kConstant;
};

/// x, !shape: the two broadcast against each other.
struct Expand {};

/// How Gather and Scatter read their indices. A negative index counts from the end.
enum class Indexing : uint8_t {
  kSlices,    ///< ONNX Gather: each index picks a whole slice along `axis`
  kElements,  ///< GatherElements: each index picks one element along `axis`
  kPoints,    ///< GatherND: the last axis holds coordinates, after `axis` shared batch axes
};

/// x, indices
struct Gather {
  Indexing indexing = Indexing::kSlices;
  int64_t axis = 0;
};

/// x, indices, updates: a copy of x with updates applied, in order, where Gather would read.
struct Scatter {
  enum class Reduction : uint8_t { kReplace, kAdd, kMul, kMin, kMax };
  Indexing indexing = Indexing::kElements;
  int64_t axis = 0;
  Reduction reduction = Reduction::kReplace;
};

/// x -> int64 [rank]
struct ShapeOf {};

/// !start, !limit, !step: single elements of one type, float or integer.
struct Range {};

/// x, !k -> values, int64 indices; sorted, with the lower index first among equals.
struct TopK {
  int64_t axis = -1;
  bool largest = true;
};

/// x -> int64 [rank, count]
struct NonZero {};

/// boxes [N,M,4], scores [N,C,M], max_per_class?, iou_threshold?, score_threshold?
///   -> int64 [K,3] of (image, class, box), and their scores [K].
/// Rows are ordered by image, then class, then falling score. A box competes if its score is above
/// score_threshold, and is dropped if its overlap with a kept one is above iou_threshold.
struct Nms {
  enum class Decay : uint8_t {
    kNone,
    kLinear,    ///< matrix NMS: overlap lowers a score, and post_threshold then decides
    kGaussian,  ///< the same with `sigma`; both order an image's rows by score alone
  };
  bool center_boxes = false;     ///< (x, y, width, height), and not two opposite corners
  bool ordered_corners = false;  ///< Paddle: a box with its corners swapped has no area
  float pixel_offset = 0;        ///< added to widths and heights
  float eta = 1;                 ///< multiplies the threshold after each kept box, while above 0.5
  int64_t background = -1;       ///< a class to skip
  int64_t candidates = -1;       ///< only this many of a class's best boxes compete
  int64_t max_per_image = -1;
  Decay decay = Decay::kNone;
  float sigma = 2;
  float post_threshold = 0;
};

/// x [N,C,H,W], boxes [R,4] as (x0, y0, x1, y1), image index [R] -> [R,C,height,width]
struct RoiAlign {
  Pool::Kind kind = Pool::Kind::kAverage;
  int64_t height = 1;
  int64_t width = 1;
  int64_t samples = 0;  ///< along each side of a bin; 0 adapts to the box
  float scale = 1;
  bool half_pixel = true;
};

/// One recurrent layer in ONNX's layout and gate order (LSTM i,o,f,c; GRU z,r,h):
///   x [T,B,I], W [D,G*H,I], R [D,G*H,H], bias? [D,2*G*H], lengths? [B], h0? [D,B,H], c0?,
///   peepholes? [D,3*H] -> y [T,D,B,H], last h [D,B,H], and for an LSTM last c.
struct Rnn {
  enum class Cell : uint8_t { kSimple, kGru, kLstm };
  enum class Direction : uint8_t { kForward, kReverse, kBoth };
  Cell cell = Cell::kLstm;
  Direction direction = Direction::kForward;
  bool linear_before_reset = false;
  bool couple_input_forget = false;
  float clip = 0;  ///< bounds each activation's argument; 0 does not
  /// ONNX's f, g and h for each direction in turn, as expressions of one operand. Empty means the
  /// usual sigmoid and tanh.
  std::vector<Expr> activations;
};

/// q [B,H,T,D], k [B,Hk,S,D], v [B,Hk,S,Dv], bias?, lengths?, first?, sinks? [H] -> [B,H,T,Dv]:
/// softmax(cap(q k * scale) + bias) v, over the keys that each query sees. Each run of H / Hk heads
/// shares one head of k and v.
///
/// `bias` broadcasts to [B,H,T,n]. Unless n is 1, keys from n on are hidden; so are those from
/// `lengths` on, and neither kind is read. Query i lies at key first + i, where `first` defaults to
/// 0. Those two are integers, one in all or one for each batch entry. A sink is the score of one
/// more key, whose value is 0.
struct Attention {
  float scale = 0;    ///< 0 means 1 / sqrt(D)
  float softcap = 0;  ///< if positive, cap(x) is softcap * tanh(x / softcap)
  /// The keys that a query sees on each side of its own; -1 is all. `after` = 0 is causal.
  int64_t before = -1;
  int64_t after = -1;
  bool blind_gives_zero = false;  ///< for a query that sees no key; a plain softmax gives NaN

  enum Slot : size_t { kQueries, kKeys, kValues, kBias, kLengths, kFirst, kSinks };
};

/// cache [B,H,P,D], update [B,H,S,D], at, !rows? -> [B,H,rows,D]: the cache, cut or filled with
/// zeros to `rows` (P by default), with the update written from row `at` on, where it must fit.
/// `at` is an integer: one in all, or one for each batch entry.
struct UpdateCache {};

/// !shape, key? -> float32 noise. The runtime gives each execution a new key, of one int64.
struct Random {
  enum class Distribution : uint8_t {
    kUniform,  ///< from 0 up to, but without, 1
    kNormal,   ///< with mean 0 and variance 1
  };
  Distribution distribution = Distribution::kUniform;
  int64_t seed = -1;  ///< the model's own, if it is not negative; see Options::seed
};

/// x -> the same bytes as another type of the same size. Neither is bool or a 16-bit float. Past
/// the importer, only this operator meets the narrow types, at the model's inputs and outputs.
struct BitCast {
  DType dtype = DType::kFloat32;
};

/// Any operands, of which any may be absent: an operator of the application's (ir/custom.h).
struct Custom {
  std::shared_ptr<const CustomNode> node;
};

/// condition, then the inputs of both branches.
struct If {
  std::shared_ptr<const Graph> then_branch;
  std::shared_ptr<const Graph> else_branch;
};

/// max_trips?, condition?, the carried values, then the values that the body only reads.
/// The body takes (int64 trip, bool condition, carried..., read...) and gives (condition,
/// carried..., scanned...). The node gives (carried..., scanned...), each scanned value stacked on
/// a new first axis. A carried value may change its shape from trip to trip.
struct Loop {
  std::shared_ptr<const Graph> body;
  size_t carried = 0;
  /// So many of the last scanned values are joined along their own first axis instead, whose size
  /// may differ from trip to trip.
  size_t joined = 0;
};

/// Several nodes that a back end computes as one, such as attention. Its operands are those of its
/// parts that come from outside, once for each use, and its results are those of the last part.
/// Only Backend::plan meets one, and only if it asked for it (passes/fusion/composites.h).
struct Composite {
  std::string_view name;  ///< the pattern's
  /// What it means: the nodes as they were, in running order, on the values of the same graph.
  /// Each value between them is read once, so a kernel need not store it.
  std::shared_ptr<const std::vector<Node>> parts;
};

}  // namespace op

using Op =
    std::variant<op::Conv, op::ConvTranspose, op::MatMul, op::Pool, op::Resize, op::GridSample,
                 op::Reduce, op::Cumulative, op::Softmax, op::Norm, op::Map, op::Quantize,
                 op::Dequantize, op::Reshape, op::Transpose, op::Slice, op::Concat, op::Pad,
                 op::Expand, op::Gather, op::Scatter, op::ShapeOf, op::Range, op::TopK, op::NonZero,
                 op::Nms, op::RoiAlign, op::Rnn, op::If, op::Loop, op::QuantizedBinary,
                 op::LookupTable, op::Composite, op::Attention, op::UpdateCache, op::Random,
                 op::PackedMatMul, op::PackedGather, op::DequantizeBlocks, op::BitCast, op::Custom>;

/// The position of an operator in Op, which kernel tables use as their key.
template <class T>
inline constexpr size_t kOpIndex = []<class... All>(std::variant<All...>*) {
  size_t index = 0;
  (void)(... || (std::is_same_v<T, All> || (++index, false)));
  return index;
}(static_cast<Op*>(nullptr));

struct OpInfo {
  enum Kind : uint8_t {
    kCompute,
    kMovement,  ///< only rearranges elements, or looks at shapes
    kDynamic,   ///< the runtime runs it, since it may not be planned: most have data decide their
                ///< sizes
  };
  std::string_view name;
  Kind kind;
  uint8_t required;        ///< the leading operands that must be present
  uint8_t slots;           ///< a node has at least this many inputs, absent ones included
  uint8_t shape_operands;  ///< a bit for each slot

  bool is_shape_operand(size_t slot) const { return slot < 8 && (shape_operands >> slot & 1) != 0; }
};

/// In the order of Op: name, kind, required operands, slots, shape operands.
inline constexpr auto kOps = [] {
  using enum OpInfo::Kind;
  return std::to_array<OpInfo>({
      {"Conv", kCompute, 2, 3, 0},
      {"ConvTranspose", kCompute, 2, 3, 0},
      {"MatMul", kCompute, 2, 3, 0},
      {"Pool", kCompute, 1, 1, 0},
      {"Resize", kCompute, 1, 4, 0b1110},
      {"GridSample", kCompute, 2, 2, 0},
      {"Reduce", kCompute, 1, 2, 0b10},
      {"Cumulative", kCompute, 2, 2, 0b10},
      {"Softmax", kCompute, 1, 1, 0},
      {"Norm", kCompute, 1, 3, 0},
      {"Map", kCompute, 1, 1, 0},
      {"Quantize", kCompute, 2, 3, 0},
      {"Dequantize", kCompute, 2, 3, 0},
      {"Reshape", kMovement, 1, 2, 0b10},
      {"Transpose", kMovement, 1, 1, 0},
      {"Slice", kMovement, 3, 5, 0b11110},
      {"Concat", kMovement, 1, 1, 0},
      {"Pad", kMovement, 2, 4, 0b1010},
      {"Expand", kMovement, 2, 2, 0b10},
      {"Gather", kMovement, 2, 2, 0},
      {"Scatter", kCompute, 3, 3, 0},
      {"Shape", kMovement, 1, 1, 0},
      {"Range", kMovement, 3, 3, 0b111},
      {"TopK", kCompute, 2, 2, 0b10},
      {"NonZero", kDynamic, 1, 1, 0},
      {"Nms", kDynamic, 2, 5, 0},
      {"RoiAlign", kCompute, 3, 3, 0},
      {"Rnn", kCompute, 3, 8, 0},
      {"If", kDynamic, 1, 1, 0},
      {"Loop", kDynamic, 0, 2, 0},
      {"QuantizedBinary", kCompute, 2, 2, 0},
      {"LookupTable", kCompute, 2, 2, 0},
      {"Composite", kCompute, 0, 0, 0},
      {"Attention", kCompute, 3, 7, 0},
      {"UpdateCache", kCompute, 3, 4, 0b1000},
      {"Random", kDynamic, 1, 2, 0b1},
      {"PackedMatMul", kCompute, 2, 3, 0},
      {"PackedGather", kCompute, 2, 2, 0},
      {"DequantizeBlocks", kCompute, 2, 3, 0},
      {"BitCast", kCompute, 1, 1, 0},
      {"Custom", kDynamic, 0, 1, 0},
  });
}();
static_assert(kOps.size() == std::variant_size_v<Op>);

inline const OpInfo& info(const Op& op) { return kOps[op.index()]; }

/// The epilogue of a Conv, ConvTranspose, MatMul or PackedMatMul; null for other operators.
const Expr* epilogue_of(const Op& op);
Expr* epilogue_of(Op& op);

/// Null unless the operator has `integers`, and they are set.
const IntegerMath* integers_of(const Op& op);

/// The matrix of a PackedMatMul or a PackedGather; null for other operators.
const PackedMatrix* packed_matrix_of(const Op& op);
/// Whether it is a PackedMatMul that rounds its input.
bool rounds_input(const Op& op);

}  // namespace skiff
