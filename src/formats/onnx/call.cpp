// A node's inputs and attributes, with a message for each way in which they can be wrong.
#include "formats/onnx/call.h"

#include <algorithm>

#include "base/convert.h"

namespace skiff::onnx {
namespace {

/// These say how to compute a result or where to keep it, and never what it is.
constexpr std::string_view kHints[] = {
    "consumed_inputs",   "cudnn_exhaustive_search", "engine",
    "exhaustive_search", "output_sequence",         "use_cudnn",
    "use_cudnn_on_gpu",  "ws_nbytes_limit",
};

/// Whether an unread attribute is a harmless leftover of ONNX's first opsets, Caffe2 or TensorFlow.
bool is_harmless_leftover(std::string_view name, const AttributeProto& value) {
  // Tools keep their own notes under such names, which no operator has.
  if (name.starts_with('_')) return true;
  // The next ones are harmless where they ask for what every operator does anyway.
  if (name == "broadcast" || name == "is_test") return value.integers == std::vector<int64_t>{1};
  if (name == "data_format" || name == "order") {
    return value.strings == std::vector<std::string_view>{"NCHW"};
  }
  return std::find(std::begin(kHints), std::end(kHints), name) != std::end(kHints);
}

}  // namespace

Item Scope::look_up(std::string_view name) const {
  if (name.empty()) return {};
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent) {
    if (const Item* found = scope->names.find(name)) return *found;
  }
  fail("'{}' is not an input, a weight or the output of an earlier node", name);
}

Items OperatorImporter::operator()(const Call& call) const {
  if (one_ != nullptr) return {Item{one_(call)}};
  return several_ != nullptr ? to_items(several_(call)) : any_(call);
}

Call::Call(const ImportContext& context, const Scope& scope, const NodeProto& node,
           std::string name)
    : context_(context),
      scope_(scope),
      node_(node),
      name_(std::move(name)),
      input_was_read_(node.inputs.size()),
      attribute_was_read_(node.attributes.size()) {
  inputs_.reserve(node.inputs.size());
  for (const std::string_view input : node.inputs) inputs_.push_back(scope.look_up(input));
}

Var Call::add(Op op, std::initializer_list<Var> operands) const {
  return builder().add(std::move(op), operands);
}

void Call::refuse_unread() const {
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    if (attribute_was_read_[i]) continue;
    const AttributeProto& written = node_.attributes[i];
    const AttributeProto* value = find(written.name).value;
    if (value == nullptr || is_harmless_leftover(written.name, *value)) continue;
    unsupported("attribute '{}' is not supported here, and may change the result", written.name);
  }
  for (size_t slot = 0; slot < inputs_.size(); ++slot) {
    if (input_was_read_[slot] || inputs_[slot].is_absent()) continue;
    unsupported("input {} ('{}') is not supported here, and may change the result", slot,
                node_.inputs[slot]);
  }
}

void Call::pay_for_nodes(size_t count) const {
  // The limit on nodes covers a name of an ordinary length.
  constexpr size_t kOrdinaryName = 128;
  context_.budget.spend(count,
                        sizeof(ValueId) + std::max(name_.size(), kOrdinaryName) - kOrdinaryName);
}

Var Call::operator[](size_t slot) const {
  const Var input = optional(slot);
  require(static_cast<bool>(input), "input {} is missing", slot);
  return input;
}

Var Call::optional(size_t slot) const {
  const Item input = item(slot);
  return input.is_absent() ? Var() : input.var();
}

Item Call::item(size_t slot) const {
  if (slot >= inputs_.size()) return {};
  input_was_read_[slot] = true;
  return inputs_[slot];
}

const Items& Call::items() const {
  input_was_read_.assign(inputs_.size(), true);
  return inputs_;
}

Vars Call::inputs() const {
  require(!inputs_.empty(), "it has no inputs");
  return to_vars(items());
}

int64_t Call::known_integer(size_t slot) const {
  const Tensor value = (*this)[slot].constant();
  if (!value) unsupported("input {} is supported only as a constant", slot);
  require(value.elements() == 1, "input {} must be one number, found shape {}", slot,
          value.shape());
  return to_integers(value)[0];
}

Var Call::input_or_attribute(size_t slot, std::string_view attribute) const {
  const Var input = optional(slot);
  if (!has(attribute)) return input;
  const std::vector<int64_t> listed = integers(attribute);
  if (!input) return builder().integers(listed);
  require(listed.empty() || (input.constant() && to_integers(input.constant()) == listed),
          "attribute '{}' and input {} stand for the same list, but differ", attribute, slot);
  return input;
}

Call::Found Call::find(std::string_view attribute) const {
  const AttributeProto* written = find_attribute(node_.attributes, attribute);
  if (written == nullptr || written->reference.empty()) return {written, &scope_};
  require(scope_.caller != nullptr, "attribute '{}' is a reference, but not in a function",
          attribute);
  const Found given = scope_.caller->find(written->reference);
  if (given.value != nullptr) return given;
  return {find_attribute(scope_.function->defaults, written->reference), &scope_};
}

const AttributeProto* Call::read(std::string_view attribute) const {
  if (const AttributeProto* written = find_attribute(node_.attributes, attribute)) {
    attribute_was_read_[static_cast<size_t>(written - node_.attributes.data())] = true;
  }
  return find(attribute).value;
}

const AttributeProto& Call::get(std::string_view attribute) const {
  const AttributeProto* found = read(attribute);
  require(found != nullptr, "attribute '{}' is missing", attribute);
  return *found;
}

template <class T>
T Call::single(std::string_view attribute, Kind kind, std::vector<T> AttributeProto::*field,
               const char* noun) const {
  const AttributeProto& found = get(attribute);
  require(found.kind == kind && (found.*field).size() == 1, "attribute '{}' must be one {}",
          attribute, noun);
  return (found.*field)[0];
}

template <class T>
std::vector<T> Call::list(std::string_view attribute, Kind kind,
                          std::vector<T> AttributeProto::*field, const char* noun) const {
  const AttributeProto* found = read(attribute);
  if (found == nullptr || found->kind == Kind::kEmpty) return {};
  require(found->kind == kind, "attribute '{}' must be {}", attribute, noun);
  // A short list is no larger than the node that it goes into.
  const std::vector<T>& values = found->*field;
  if (values.size() > 2 * size_t{Shape::kMaxRank}) context_.budget.spend(values.size(), sizeof(T));
  return values;
}

int64_t Call::integer(std::string_view attribute) const {
  return single(attribute, Kind::kIntegers, &AttributeProto::integers, "integer");
}

int64_t Call::integer(std::string_view attribute, int64_t fallback) const {
  return has(attribute) ? integer(attribute) : fallback;
}

bool Call::flag(std::string_view attribute, bool fallback) const {
  const int64_t value = integer(attribute, fallback ? 1 : 0);
  require(value == 0 || value == 1, "attribute '{}' must be 0 or 1, found {}", attribute, value);
  return value == 1;
}

float Call::number(std::string_view attribute, float fallback) const {
  if (!has(attribute)) return fallback;
  if (get(attribute).kind == Kind::kIntegers) return static_cast<float>(integer(attribute));
  return single(attribute, Kind::kFloats, &AttributeProto::floats, "number");
}

std::string_view Call::text(std::string_view attribute) const {
  return single(attribute, Kind::kStrings, &AttributeProto::strings, "string");
}

std::string_view Call::text(std::string_view attribute, std::string_view fallback) const {
  return has(attribute) ? text(attribute) : fallback;
}

std::vector<int64_t> Call::integers(std::string_view attribute) const {
  return list(attribute, Kind::kIntegers, &AttributeProto::integers, "integers");
}

std::vector<float> Call::numbers(std::string_view attribute) const {
  return list(attribute, Kind::kFloats, &AttributeProto::floats, "floats");
}

std::vector<std::string_view> Call::texts(std::string_view attribute) const {
  return list(attribute, Kind::kStrings, &AttributeProto::strings, "strings");
}

Item Call::tensor(std::string_view attribute) const {
  const AttributeProto& found = get(attribute);
  require(found.kind == Kind::kTensor, "attribute '{}' must be a tensor", attribute);
  Constants& constants = context_.constants;
  return found.tensor ? constants.of(*found.tensor, scope_.depth > 0)
                      : constants.of(*found.sparse_tensor);
}

NodeAttributes::Value Call::any_value(std::string_view attribute) const {
  const AttributeProto& found = get(attribute);
  if (found.kind == Kind::kTensor) return tensor(attribute).var().constant();
  if (found.kind == Kind::kGraph || found.kind == Kind::kOther) {
    unsupported("attribute '{}' is not numbers, text or a tensor", attribute);
  }
  context_.budget.spend(found.encoded.size());
  const auto count =
      std::ssize(found.integers) + std::ssize(found.floats) + std::ssize(found.strings);
  const bool is_single = count == 1 && !found.is_list;
  if (found.kind == Kind::kStrings) {
    if (is_single) return std::string(found.strings[0]);
    return std::vector<std::string>(found.strings.begin(), found.strings.end());
  }
  const Shape shape = is_single ? Shape() : Shape{count};
  if (found.kind != Kind::kFloats) return Tensor::copy_of(shape, found.integers);
  return convert(Tensor::copy_of(shape, found.floats), DType::kFloat64);
}

NodeAttributes Call::attributes() const {
  NodeAttributes all;
  for (const AttributeProto& written : node_.attributes) {
    if (has(written.name)) all.values.emplace(written.name, any_value(written.name));
  }
  return all;
}

DType Call::dtype(std::string_view attribute, DType fallback) const {
  const int64_t code = integer(attribute, 0);
  return code == 0 ? fallback : element_type(code);
}

void Call::ignore_precision(std::string_view attribute) const {
  const DType type = dtype(attribute, DType::kFloat32);
  require(is_float(type), "attribute '{}' must name a float type, found {}", attribute, type);
}

size_t Call::position_among(std::string_view attribute,
                            std::initializer_list<std::string_view> options) const {
  const std::string_view value = text(attribute, *options.begin());
  const auto* found = std::find(options.begin(), options.end(), value);
  if (found == options.end()) unsupported("{} '{}' is not supported", attribute, value);
  return static_cast<size_t>(found - options.begin());
}

const GraphProto& Call::graph(std::string_view attribute) const {
  const AttributeProto& found = get(attribute);
  require(found.kind == Kind::kGraph, "attribute '{}' must be a graph", attribute);
  return *found.graph;
}

Items Call::lower_graph(std::string_view attribute, const Items& inputs) const {
  context_.constants.enter_sub_graph();
  Items outputs = inline_graph(attribute, inputs);
  context_.constants.leave_sub_graph();
  return outputs;
}

Items Call::inline_graph(std::string_view attribute, const Items& inputs) const {
  const GraphProto& body = graph(attribute);
  // Older files list a graph's weights after its inputs.
  size_t taken = body.inputs.size();
  const auto is_last = [&](const TensorProto& weight) {
    return weight.name == body.inputs[taken - 1].name;
  };
  while (taken > inputs.size() &&
         std::any_of(body.initializers.begin(), body.initializers.end(), is_last)) {
    --taken;
  }
  require(taken == inputs.size(), "its {} must take {} inputs, but takes {}", attribute,
          inputs.size(), taken);
  Scope inner = find(attribute).scope->child(scope_.depth + 1);
  for (size_t i = 0; i < inputs.size(); ++i) inner.names[body.inputs[i].name] = inputs[i];
  Items outputs = context_.import_graph(body, inner);
  builder().set_name(name_);
  return outputs;
}

}  // namespace skiff::onnx
