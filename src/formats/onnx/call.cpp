// A node's inputs and attributes, with a message for each way in which they can be wrong.
#include "formats/onnx/call.h"

#include "base/convert.h"
#include "formats/onnx/walker.h"

namespace skiff::onnx {

Var Item::var() const {
  if (sequence) unsupported("a sequence is not supported here");
  if (four_bits) unsupported("4-bit tensors are supported only in quantisation operators");
  require(static_cast<bool>(tensor), "a required tensor is absent");
  return tensor;
}

Items to_items(const Vars& tensors) {
  Items items;
  for (const Var tensor : tensors) items.push_back({tensor});
  return items;
}

Vars to_vars(std::span<const Item> items) {
  Vars tensors;
  for (const Item& item : items) tensors.push_back(item.var());
  return tensors;
}

Items Lowering::operator()(const Call& call) const {
  if (one_ != nullptr) return {Item{one_(call)}};
  return several_ != nullptr ? to_items(several_(call)) : any_(call);
}

Call::Call(Walker& walker, const Scope& scope, const NodeProto& node, std::string name)
    : walker_(walker), scope_(scope), node_(node), name_(std::move(name)) {
  inputs_.reserve(node.inputs.size());
  for (const std::string_view input : node.inputs) inputs_.push_back(scope.look_up(input));
}

Builder& Call::builder() const { return walker_.builder(); }

Var Call::add(Op op, std::initializer_list<Var> operands) const {
  return builder().add(std::move(op), operands);
}

int64_t Call::opset() const { return scope_.opset; }
std::string_view Call::producer() const { return walker_.producer(); }

Var Call::operator[](size_t slot) const {
  const Var input = optional(slot);
  require(static_cast<bool>(input), "input {} is missing", slot);
  return input;
}

Var Call::optional(size_t slot) const {
  return slot < inputs_.size() && !inputs_[slot].is_absent() ? inputs_[slot].var() : Var();
}

Vars Call::inputs() const {
  require(!inputs_.empty(), "it has no inputs");
  return to_vars(inputs_);
}

int64_t Call::known_integer(size_t slot) const {
  const Tensor value = (*this)[slot].constant();
  if (!value) unsupported("input {} is supported only as a constant", slot);
  require(value.elements() == 1, "input {} must be one number, found shape {}", slot,
          value.shape());
  return to_integers(value)[0];
}

Var Call::input_or_attribute(size_t slot, std::string_view attribute) const {
  return has(attribute) ? builder().integers(integers(attribute)) : optional(slot);
}

const AttributeProto* Call::find(std::string_view attribute) const {
  const AttributeProto* found = find_attribute(node_.attributes, attribute);
  if (found == nullptr || found->reference.empty()) return found;
  require(scope_.caller != nullptr, "attribute '{}' is a reference, but not in a function",
          attribute);
  const AttributeProto* given = scope_.caller->find(found->reference);
  return given != nullptr ? given : find_attribute(scope_.function->defaults, found->reference);
}

const AttributeProto& Call::get(std::string_view attribute) const {
  const AttributeProto* found = find(attribute);
  require(found != nullptr, "attribute '{}' is missing", attribute);
  return *found;
}

int64_t Call::integer(std::string_view attribute) const {
  const std::vector<int64_t>& values = get(attribute).integers;
  require(values.size() == 1, "attribute '{}' must be one integer", attribute);
  return values[0];
}

int64_t Call::integer(std::string_view attribute, int64_t fallback) const {
  return has(attribute) ? integer(attribute) : fallback;
}

bool Call::flag(std::string_view attribute, bool fallback) const {
  return has(attribute) ? integer(attribute) != 0 : fallback;
}

float Call::number(std::string_view attribute, float fallback) const {
  const AttributeProto* found = find(attribute);
  if (found == nullptr) return fallback;
  if (found->integers.size() == 1) return static_cast<float>(found->integers[0]);
  require(found->floats.size() == 1, "attribute '{}' must be one number", attribute);
  return found->floats[0];
}

std::string_view Call::text(std::string_view attribute, std::string_view fallback) const {
  const AttributeProto* found = find(attribute);
  if (found == nullptr) return fallback;
  require(found->strings.size() == 1, "attribute '{}' must be one string", attribute);
  return found->strings[0];
}

std::vector<int64_t> Call::integers(std::string_view attribute) const {
  const AttributeProto* found = find(attribute);
  if (found == nullptr) return {};
  require(found->floats.empty() && found->strings.empty(), "attribute '{}' must be integers",
          attribute);
  return found->integers;
}

std::vector<float> Call::numbers(std::string_view attribute) const {
  const AttributeProto* found = find(attribute);
  if (found == nullptr) return {};
  require(found->integers.empty() && found->strings.empty(), "attribute '{}' must be floats",
          attribute);
  return found->floats;
}

std::vector<std::string_view> Call::texts(std::string_view attribute) const {
  return has(attribute) ? get(attribute).strings : std::vector<std::string_view>();
}

Item Call::tensor(std::string_view attribute) const {
  const AttributeProto& found = get(attribute);
  if (found.sparse_tensor) return walker_.constant(*found.sparse_tensor);
  require(found.tensor != nullptr, "attribute '{}' must be a tensor", attribute);
  return walker_.constant(*found.tensor);
}

DType Call::dtype(std::string_view attribute, DType fallback) const {
  const int64_t code = integer(attribute, 0);
  return code == 0 ? fallback : element_type(code);
}

size_t Call::position_among(std::string_view attribute,
                            std::initializer_list<std::string_view> options) const {
  const std::string_view value = text(attribute);
  if (value.empty()) return 0;
  const auto* found = std::find(options.begin(), options.end(), value);
  if (found == options.end()) unsupported("{} '{}' is not supported", attribute, value);
  return static_cast<size_t>(found - options.begin());
}

const GraphProto& Call::graph(std::string_view attribute) const {
  const AttributeProto& found = get(attribute);
  require(found.graph != nullptr, "attribute '{}' must be a graph", attribute);
  return *found.graph;
}

Items Call::lower_graph(std::string_view attribute, const Items& inputs) const {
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
  Scope inner = scope_.child();
  for (size_t i = 0; i < inputs.size(); ++i) inner.names[body.inputs[i].name] = inputs[i];
  Items outputs = walker_.lower(body, inner);
  builder().set_name(name_);
  return outputs;
}

}  // namespace skiff::onnx
