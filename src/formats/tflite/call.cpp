#include "formats/tflite/call.h"

#include "base/convert.h"
#include "builder/activations.h"

namespace skiff::tflite {
namespace {

Items lower_with(Var (*formula)(Var), const Call& call) {
  return {call.item(0).with(formula(call.item(0).var))};
}

Items lower_with(Var (*formula)(Var, Var), const Call& call) {
  const Aligned both({call.item(0), call.item(1)});
  return {Item{formula(both.vars[0], both.vars[1]), both.order}};
}

Items lower_with(Var (*lower)(const Call&), const Call& call) { return {Item{lower(call)}}; }
Items lower_with(Item (*lower)(const Call&), const Call& call) { return {lower(call)}; }
Items lower_with(Items (*lower)(const Call&), const Call& call) { return lower(call); }

}  // namespace

const TensorDef& Call::input(size_t slot) const {
  require(has(slot), "input {} is missing", slot);
  return graph.tensors[op.inputs[slot]];
}

const TensorDef& Call::output(size_t slot) const {
  require(slot < op.outputs.size(), "output {} is missing", slot);
  return graph.tensors[op.outputs[slot]];
}

const Item& Call::item(size_t slot) const {
  require(has(slot), "input {} is missing", slot);
  return items[slot];
}

Ints Call::known(size_t slot) const {
  const Tensor values = (*this)[slot].constant();
  if (!values) unsupported("input {} must be a constant", slot);
  return to_integers(values);
}

int64_t Call::known_number(size_t slot) const {
  const Ints values = known(slot);
  require(values.size() == 1, "expected one number as input {}, found {}", slot, values.size());
  return values[0];
}

Var activated(Var x, int function) {
  switch (function) {
    case 0: return x;
    case 1: return relu(x);
    case 2: return clamp(x, -1, 1);
    case 3: return clamp(x, 0, 6);
    case 4: return apply(Fn::kTanh, x);
    default: unsupported("the fused activation {} is not supported", function);
  }
}

Items OperatorImporter::operator()(const Call& call) const {
  return std::visit([&](auto function) { return lower_with(function, call); }, lowering);
}

}  // namespace skiff::tflite
