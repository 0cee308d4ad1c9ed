#include "formats/native/operators.h"

#include "base/components.h"
#include "base/error.h"

namespace skiff::native {
namespace {

void exchange(Window& window, Attributes& a) {
  using enum Window::Padding;
  a.list("kernel", window.kernel);
  a.list("strides", window.strides);
  a.list("dilations", window.dilations);
  a.list("pads_begin", window.pads_begin);
  a.list("pads_end", window.pads_end);
  a.choice("padding", window.padding,
           {{"explicit", kExplicit}, {"same_upper", kSameUpper}, {"same_lower", kSameLower}});
}

void exchange(op::Pool::Kind& kind, Attributes& a) {
  using enum op::Pool::Kind;
  a.choice("kind", kind, {{"max", kMax}, {"average", kAverage}});
}

void exchange(op::Resize::Mode& mode, Attributes& a) {
  using enum op::Resize::Mode;
  a.choice("mode", mode, {{"nearest", kNearest}, {"linear", kLinear}, {"cubic", kCubic}});
}

void exchange(op::Indexing& indexing, Attributes& a) {
  using enum op::Indexing;
  a.choice("indexing", indexing,
           {{"slices", kSlices}, {"elements", kElements}, {"points", kPoints}});
}

}  // namespace

// A trimmed build leaves some of these unused, which is no fault in a function that is not local.
namespace attributes {

void of(op::Conv& conv, Attributes& a) {
  exchange(conv.window, a);
  a.integer("groups", conv.groups);
}

void of(op::ConvTranspose& conv, Attributes& a) {
  exchange(conv.window, a);
  a.integer("groups", conv.groups);
  a.list("output_size", conv.output_size);
}

void of(op::MatMul& /*product*/, Attributes& /*a*/) {}

void of(PackedMatrix& matrix, Attributes& a) {
  using enum PackedMatrix::Element;
  using enum PackedMatrix::Zeros;
  a.integer("depth", matrix.depth);
  a.integer("columns", matrix.columns);
  a.choice("element", matrix.element,
           {{"float32", kFloat32},
            {"float16", kFloat16},
            {"bfloat16", kBFloat16},
            {"uint8", kUInt8},
            {"uint4", kUInt4},
            {"uint2", kUInt2}});
  a.integer("block", matrix.block);
  a.flag("half_scales", matrix.half_scales);
  a.choice("zeros", matrix.zeros, {{"shared", kShared}, {"bytes", kBytes}, {"floats", kFloats}});
  a.integer("zero", matrix.zero);
}

void of(op::PackedMatMul& product, Attributes& a) {
  using enum op::PackedMatMul::Rounding;
  of(product.matrix, a);
  a.choice("rounding", product.rounding,
           {{"none", op::PackedMatMul::Rounding::kNone}, {"blocks", kBlocks}, {"tensor", kTensor}});
  exchange(product.window, a);
}

void of(op::PackedGather& gather, Attributes& a) { of(gather.matrix, a); }

void of(op::Pool& pool, Attributes& a) {
  using enum op::Pool::Rounding;
  exchange(pool.kind, a);
  exchange(pool.window, a);
  a.choice("rounding", pool.rounding,
           {{"floor", kFloor}, {"ceil", kCeil}, {"ceil_inside", kCeilInside}});
  a.flag("count_padding", pool.count_padding);
  a.flag("adaptive", pool.adaptive);
  a.flag("indices", pool.indices);
}

void of(op::Resize& resize, Attributes& a) {
  using enum op::Resize::Transform;
  using enum op::Resize::Nearest;
  using enum op::Resize::Aspect;
  exchange(resize.mode, a);
  a.choice("transform", resize.transform,
           {{"half_pixel", kHalfPixel},
            {"half_pixel_symmetric", kHalfPixelSymmetric},
            {"pytorch_half_pixel", kPytorchHalfPixel},
            {"align_corners", kAlignCorners},
            {"asymmetric", kAsymmetric},
            {"half_pixel_for_nearest", kHalfPixelForNearest},
            {"crop_and_resize", kCropAndResize}});
  a.choice("nearest", resize.nearest,
           {{"round_prefer_floor", kRoundPreferFloor},
            {"round_prefer_ceil", kRoundPreferCeil},
            {"floor", kFloor},
            {"ceil", kCeil}});
  a.choice("aspect", resize.aspect,
           {{"stretch", kStretch}, {"not_larger", kNotLarger}, {"not_smaller", kNotSmaller}});
  a.list("axes", resize.axes);
  a.real("cubic_a", resize.cubic_a);
  a.real("extrapolation", resize.extrapolation);
  a.flag("exclude_outside", resize.exclude_outside);
  a.flag("antialias", resize.antialias);
  a.flag("float_ratio", resize.float_ratio);
}

void of(op::GridSample& sample, Attributes& a) {
  using enum op::GridSample::Padding;
  exchange(sample.mode, a);
  a.choice("padding", sample.padding,
           {{"zeros", kZeros}, {"border", kBorder}, {"reflection", kReflection}});
  a.flag("align_corners", sample.align_corners);
}

void of(op::Reduce& reduce, Attributes& a) {
  using enum op::Reduce::Kind;
  a.choice("kind", reduce.kind,
           {{"sum", kSum},
            {"mean", kMean},
            {"max", kMax},
            {"min", kMin},
            {"product", kProduct},
            {"argmax", kArgMax},
            {"argmin", kArgMin}});
  a.flag("keep_dims", reduce.keep_dims);
  a.flag("last_index", reduce.last_index);
}

void of(op::Cumulative& scan, Attributes& a) {
  a.flag("product", scan.product);
  a.flag("exclusive", scan.exclusive);
  a.flag("reverse", scan.reverse);
}

void of(op::Softmax& softmax, Attributes& a) {
  a.integer("axis", softmax.axis);
  a.flag("log", softmax.log);
}

void of(op::Norm& norm, Attributes& a) {
  a.integer("axis", norm.axis);
  a.real("epsilon", norm.epsilon);
  a.flag("center", norm.center);
}

void of(op::Map& map, Attributes& a) {
  std::vector<Expr> all(1, map.expr);
  a.expressions("expression", all);
  require(all.size() == 1, "expected one expression, found {}", all.size());
  map.expr = std::move(all[0]);
}

void of(op::Quantize& quantize, Attributes& a) {
  a.dtype("dtype", quantize.dtype);
  a.integer("min", quantize.min);
  a.integer("max", quantize.max);
  a.flag("ties_away", quantize.ties_away);
}

void of(op::Reshape& reshape, Attributes& a) {
  using enum op::Reshape::Kind;
  a.choice("kind", reshape.kind,
           {{"shape", kShape},
            {"exact", kExact},
            {"squeeze", kSqueeze},
            {"squeeze_if", kSqueezeIf},
            {"unsqueeze", kUnsqueeze},
            {"merge", kMerge},
            {"matrix", kMatrix}});
}

void of(op::Transpose& transpose, Attributes& a) { a.list("permutation", transpose.permutation); }

void of(op::Concat& concat, Attributes& a) { a.integer("axis", concat.axis); }

void of(op::Pad& pad, Attributes& a) {
  using enum op::Pad::Mode;
  a.choice("mode", pad.mode,
           {{"constant", kConstant}, {"reflect", kReflect}, {"edge", kEdge}, {"wrap", kWrap}});
}

void of(op::Gather& gather, Attributes& a) {
  exchange(gather.indexing, a);
  a.integer("axis", gather.axis);
}

void of(op::Scatter& scatter, Attributes& a) {
  using enum op::Scatter::Reduction;
  exchange(scatter.indexing, a);
  a.integer("axis", scatter.axis);
  a.choice("combine", scatter.reduction,
           {{"replace", kReplace}, {"add", kAdd}, {"mul", kMul}, {"min", kMin}, {"max", kMax}});
}

void of(op::TopK& top, Attributes& a) {
  a.integer("axis", top.axis);
  a.flag("largest", top.largest);
}

void of(op::Nms& nms, Attributes& a) {
  using Decay = op::Nms::Decay;
  a.flag("center_boxes", nms.center_boxes);
  a.flag("ordered_corners", nms.ordered_corners);
  a.real("pixel_offset", nms.pixel_offset);
  a.real("eta", nms.eta);
  a.integer("background", nms.background);
  a.integer("candidates", nms.candidates);
  a.integer("max_per_image", nms.max_per_image);
  a.choice("decay", nms.decay,
           {{"none", Decay::kNone}, {"linear", Decay::kLinear}, {"gaussian", Decay::kGaussian}});
  a.real("sigma", nms.sigma);
  a.real("post_threshold", nms.post_threshold);
}

void of(op::RoiAlign& align, Attributes& a) {
  exchange(align.kind, a);
  a.integer("height", align.height);
  a.integer("width", align.width);
  a.integer("samples", align.samples);
  a.real("scale", align.scale);
  a.flag("half_pixel", align.half_pixel);
}

void of(op::Rnn& rnn, Attributes& a) {
  using enum op::Rnn::Cell;
  using enum op::Rnn::Direction;
  a.choice("cell", rnn.cell, {{"simple", kSimple}, {"gru", kGru}, {"lstm", kLstm}});
  a.choice("direction", rnn.direction,
           {{"forward", kForward}, {"reverse", kReverse}, {"both", kBoth}});
  a.flag("linear_before_reset", rnn.linear_before_reset);
  a.flag("couple_input_forget", rnn.couple_input_forget);
  a.real("clip", rnn.clip);
  a.expressions("activations", rnn.activations);
  for (const Expr& activation : rnn.activations) {
    for (const Term& term : activation.terms) {
      require(term.fn != Fn::kInput ||
                  (term.args[0] == 0 && term.dtype == activation.dtype() && is_float(term.dtype)),
              "an activation must take one float, and keep its type");
    }
  }
}

void of(op::Attention& attention, Attributes& a) {
  a.real("scale", attention.scale);
  a.real("softcap", attention.softcap);
  a.integer("before", attention.before);
  a.integer("after", attention.after);
  a.flag("blind_gives_zero", attention.blind_gives_zero);
}

void of(op::Random& random, Attributes& a) {
  using enum op::Random::Distribution;
  a.choice("distribution", random.distribution, {{"uniform", kUniform}, {"normal", kNormal}});
  a.integer("seed", random.seed);
}

void of(op::BitCast& cast, Attributes& a) { a.dtype("dtype", cast.dtype); }

void of(op::Custom& custom, Attributes& a) { a.custom("node", custom.node); }

void of(op::If& branch, Attributes& a) {
  a.graph("then", branch.then_branch);
  a.graph("else", branch.else_branch);
}

void of(op::Loop& loop, Attributes& a) {
  auto carried = static_cast<int64_t>(loop.carried);
  a.graph("body", loop.body);
  a.integer("carried", carried);
  loop.carried = static_cast<size_t>(carried);
  auto joined = static_cast<int64_t>(loop.joined);
  a.integer("joined", joined);
  loop.joined = static_cast<size_t>(joined);
}

}  // namespace attributes

namespace {

template <class T>
constexpr StoredOperator stored(const char* name) {
  return {name, kOpIndex<T>, [](Op& op, [[maybe_unused]] Attributes& a) {
            [[maybe_unused]] T& held =
                op.index() == kOpIndex<T> ? *std::get_if<T>(&op) : op.emplace<T>();
            if constexpr (!std::is_empty_v<T>) attributes::of(held, a);
          }};
}

/// An operator's newest version comes first.
constexpr StoredOperator kAllStored[] = {
    stored<op::Conv>("Conv-1"),
    stored<op::ConvTranspose>("ConvTranspose-1"),
    stored<op::MatMul>("MatMul-1"),
    stored<op::PackedMatMul>("PackedMatMul-1"),
    stored<op::PackedGather>("PackedGather-1"),
    stored<op::Pool>("Pool-1"),
    stored<op::Resize>("Resize-1"),
    stored<op::GridSample>("GridSample-1"),
    stored<op::Reduce>("Reduce-1"),
    stored<op::Cumulative>("Scan-1"),
    stored<op::Softmax>("Softmax-1"),
    stored<op::Norm>("Norm-1"),
    stored<op::Map>("Map-1"),
    stored<op::Quantize>("Quantize-1"),
    stored<op::Dequantize>("Dequantize-1"),
    stored<op::Reshape>("Reshape-1"),
    stored<op::Transpose>("Transpose-1"),
    stored<op::Slice>("Slice-1"),
    stored<op::Concat>("Concat-1"),
    stored<op::Pad>("Pad-1"),
    stored<op::Expand>("Expand-1"),
    stored<op::Gather>("Gather-1"),
    stored<op::Scatter>("Scatter-1"),
    stored<op::ShapeOf>("Shape-1"),
    stored<op::Range>("Range-1"),
    stored<op::TopK>("TopK-1"),
    stored<op::NonZero>("NonZero-1"),
    stored<op::Nms>("Nms-1"),
    stored<op::RoiAlign>("RoiAlign-1"),
    stored<op::Rnn>("Rnn-1"),
    stored<op::Attention>("Attention-1"),
    stored<op::UpdateCache>("UpdateCache-1"),
    stored<op::Random>("Random-1"),
    stored<op::BitCast>("BitCast-1"),
    stored<op::Custom>("Custom-1"),
    stored<op::If>("If-1"),
    stored<op::Loop>("Loop-1"),
};
constexpr auto kStoredOperators = rows_where<kAllStored, [](const StoredOperator& row) {
  return has_operator(kOps[row.op].name);
}>();

}  // namespace

void Attributes::flag(const char* name, bool& value) {
  int64_t number = value ? 1 : 0;
  integer(name, number);
  value = number != 0;
}

std::span<const StoredOperator> stored_operators() { return kStoredOperators; }

const StoredOperator* find_operator(std::string_view name) {
  for (const StoredOperator& row : kStoredOperators) {
    if (row.name == name) return &row;
  }
  return nullptr;
}

const StoredOperator& stored_operator(const Op& op) {
  const Expr* epilogue = epilogue_of(op);
  const bool is_neutral = integers_of(op) == nullptr && (epilogue == nullptr || epilogue->empty());
  for (const StoredOperator& row : kStoredOperators) {
    if (row.op == op.index() && is_neutral) return row;
  }
  unsupported("this form of {} cannot be stored", info(op).name);
}

}  // namespace skiff::native
