#include "ir/text.h"

#include "base/convert.h"
#include "base/error.h"
#include "ir/custom.h"

namespace skiff {
namespace {

std::string list(const Shape& numbers) {
  std::vector<std::string> parts;
  for (const int64_t number : numbers) parts.push_back(std::to_string(number));
  return "[" + join(parts, ",") + "]";
}

/// " name=[...]", or nothing if every number is the usual one.
std::string unless_all(int64_t usual, std::string_view name, const Shape& numbers) {
  if (numbers == Shape::filled(numbers.rank(), usual)) return "";
  return skiff::format(" {}={}", name, list(numbers));
}

std::string flag(bool set, std::string_view name) { return set ? " " + std::string(name) : ""; }

template <class Enum>
std::string choice(Enum value, std::initializer_list<std::string_view> names) {
  const std::string_view name = std::data(names)[static_cast<size_t>(value)];
  return flag(!name.empty(), name);
}

std::string indented(const std::string& lines) {
  std::string text = " {\n  ";
  for (const char c : lines) text += c == '\n' ? "\n  " : std::string(1, c);
  text.resize(text.size() - 2);
  return text + "}";
}

std::string attributes(const Window& window) {
  const Shape zeros = Shape::filled(window.rank(), 0);
  const bool padded = window.pads_begin != zeros || window.pads_end != zeros;
  return unless_all(1, "strides", window.strides) + unless_all(1, "dilations", window.dilations) +
         flag(padded, "pads=" + list(window.pads_begin) + list(window.pads_end)) +
         choice(window.padding, {"", "same_upper", "same_lower"});
}

std::string attributes(op::Indexing indexing, int64_t axis) {
  return choice(indexing, {"", "elements", "points"}) + format(" axis={}", axis);
}

std::string attributes(const op::Conv& conv) {
  return attributes(conv.window) + flag(conv.groups != 1, format("groups={}", conv.groups));
}
std::string attributes(const op::ConvTranspose& conv) {
  return attributes(op::Conv{conv.window, conv.groups});
}
std::string attributes(const PackedMatrix& matrix) {
  return choice(matrix.element, {"float32", "float16", "bfloat16", "uint8", "uint4", "uint2"}) +
         list({matrix.depth, matrix.columns}) +
         flag(matrix.block != matrix.depth, format("block={}", matrix.block));
}
std::string attributes(const op::PackedMatMul& product) {
  const Window& window = product.window;
  return attributes(product.matrix) +
         choice(product.rounding, {"", "rounds_blocks", "rounds_tensor"}) +
         flag(window.rank() > 0, "kernel=" + list(window.kernel)) + attributes(window);
}
std::string attributes(const op::PackedGather& gather) { return attributes(gather.matrix); }
std::string attributes(const op::Pool& pool) {
  return choice(pool.kind, {"max", "average"}) + " kernel=" + list(pool.window.kernel) +
         attributes(pool.window) + choice(pool.rounding, {"", "ceil", "ceil_inside"}) +
         flag(pool.count_padding, "count_padding") + flag(pool.adaptive, "adaptive");
}
std::string attributes(const op::Resize& resize) {
  return choice(resize.mode, {"nearest", "linear", "cubic"}) +
         choice(resize.transform,
                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                 "asymmetric", "half_pixel_for_nearest", "crop_and_resize"}) +
         choice(resize.nearest, {"", "round_prefer_ceil", "floor", "ceil"}) +
         flag(resize.antialias, "antialias") + flag(resize.float_ratio, "float_ratio");
}
std::string attributes(const op::GridSample& sample) {
  return choice(sample.mode, {"nearest", "linear", "cubic"}) +
         choice(sample.padding, {"zeros", "border", "reflection"}) +
         flag(sample.align_corners, "align_corners");
}
std::string attributes(const op::Reduce& reduce) {
  return choice(reduce.kind, {"sum", "mean", "max", "min", "product", "argmax", "argmin"}) +
         flag(reduce.last_index, "last_index");
}
std::string attributes(const op::Softmax& softmax) {
  return format(" axis={}", softmax.axis) + flag(softmax.log, "log");
}
std::string attributes(const op::Norm& norm) {
  return format(" axis={} epsilon={:g}", norm.axis, norm.epsilon) + flag(!norm.center, "rms");
}
std::string attributes(const op::Map& map) { return " " + to_string(map.expr); }
std::string attributes(const op::Transpose& transpose) { return " " + list(transpose.permutation); }
std::string attributes(const op::Concat& concat) { return format(" axis={}", concat.axis); }
std::string attributes(const op::Pad& pad) {
  return choice(pad.mode, {"", "reflect", "edge", "wrap"});
}
std::string attributes(const op::Gather& gather) {
  return attributes(gather.indexing, gather.axis);
}
std::string attributes(const op::Scatter& scatter) {
  return attributes(scatter.indexing, scatter.axis) +
         choice(scatter.reduction, {"", "add", "mul", "min", "max"});
}
std::string attributes(const op::Rnn& rnn) {
  return choice(rnn.cell, {"simple", "gru", "lstm"}) +
         choice(rnn.direction, {"", "reverse", "both"});
}
std::string attributes(const op::Attention& attention) {
  return flag(attention.scale != 0, format("scale={:g}", attention.scale)) +
         flag(attention.softcap > 0, format("softcap={:g}", attention.softcap)) +
         flag(attention.before >= 0, format("before={}", attention.before)) +
         flag(attention.after >= 0, format("after={}", attention.after)) +
         flag(attention.blind_gives_zero, "blind_gives_zero");
}
std::string attributes(const op::Random& random) {
  return choice(random.distribution, {"uniform", "normal"});
}
std::string attributes(const op::If& branch) {
  return indented(to_string(*branch.then_branch)) + " else" +
         indented(to_string(*branch.else_branch));
}
std::string attributes(const op::Loop& loop) {
  return flag(loop.joined > 0, format("joined={}", loop.joined)) + indented(to_string(*loop.body));
}
std::string attributes(const op::Custom& custom) { return " " + custom.node->definition->name; }

std::string attributes(const QuantizedBounds& bounds) {
  return flag(bounds.zero != 0, format("zero={}", int{bounds.zero})) +
         flag(bounds.min != INT8_MIN, format("min={}", int{bounds.min})) +
         flag(bounds.max != INT8_MAX, format("max={}", int{bounds.max}));
}
std::string attributes(const IntegerMath& math) {
  const size_t count = math.factors.size();
  return " integers" + flag(math.zero != 0, format("x_zero={}", int{math.zero})) +
         flag(math.second_zero != 0, format("b_zero={}", int{math.second_zero})) +
         format(" factor={:g}", math.factors[0]) + (count > 1 ? ",..." : "") +
         (math.result == DType::kInt8 ? attributes(math.bounds) : "");
}
std::string attributes(const op::QuantizedBinary& binary) {
  const bool adds = binary.kind == op::QuantizedBinary::Kind::kAdd;
  return choice(binary.kind, {"add", "mul"}) +
         unless_all(0, "zeros", {binary.zeros[0], binary.zeros[1]}) +
         flag(adds, "weights=" + list({binary.weights[0], binary.weights[1]})) +
         format(" scale={}/2^{}", binary.scale.multiplier, binary.scale.shift) +
         attributes(binary.bounds);
}
std::string attributes(const op::Quantize& quantize) {
  return flag(quantize.min != INT8_MIN, format("min={}", quantize.min)) +
         flag(quantize.max != INT8_MAX, format("max={}", quantize.max)) +
         flag(quantize.ties_away, "ties_away");
}

/// The rest have no attributes, or none that a reader of the graph needs.
template <class Other>
std::string attributes(const Other& /*op*/) {
  return "";
}

class Printer {
 public:
  explicit Printer(const Graph& graph) : graph_(graph), numbers_(graph.values.size(), -1) {}

  std::string define(ValueId id) {
    numbers_[id] = next_++;
    return format("%{} {}", numbers_[id], graph_.type(id));
  }

  std::string name(ValueId id, bool show_values = false) const {
    if (id == kNone) return "_";
    if (!graph_.is_constant(id)) return format("%{}", numbers_[id]);
    if (!show_values) return "const" + to_string(graph_.shape(id));
    std::vector<std::string> values;
    for (const double value : to_doubles(graph_.constant(id)))
      values.push_back(format("{:g}", value));
    return "{" + join(values, ",") + "}";
  }

  std::string line(const Node& node) {
    if (const auto* composite = node.as<op::Composite>()) {
      std::string parts;
      for (const Node& part : *composite->parts) parts += line(part);
      return skiff::format("{}{}\n", composite->name, indented(parts));
    }
    const OpInfo& row = info(node.op);
    std::vector<std::string> operands;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      operands.push_back(name(node.inputs[slot], row.is_shape_operand(slot)));
    }
    while (!operands.empty() && operands.back() == "_") operands.pop_back();
    std::vector<std::string> results;
    results.reserve(node.outputs.size());
    for (const ValueId id : node.outputs) results.push_back(define(id));
    const Expr* epilogue = epilogue_of(node.op);
    const IntegerMath* math = integers_of(node.op);
    return skiff::format(
        "{} = {}{}({}){}{}{}\n", join(results, ", "), node.eager ? "eager " : "", row.name,
        join(operands, ", "), std::visit([](const auto& op) { return attributes(op); }, node.op),
        math != nullptr ? attributes(*math) : "",
        epilogue != nullptr && !epilogue->empty() ? " then " + to_string(*epilogue) : "");
  }

 private:
  const Graph& graph_;
  std::vector<int> numbers_;
  int next_ = 0;
};

}  // namespace

std::string to_string(const Graph& graph) {
  Printer printer(graph);
  std::string text;
  for (const ValueId id : graph.inputs) text += "input " + printer.define(id) + "\n";
  for (const Node& node : graph.nodes) text += printer.line(node);
  for (const ValueId id : graph.outputs) text += "output " + printer.name(id) + "\n";
  return text;
}

}  // namespace skiff
