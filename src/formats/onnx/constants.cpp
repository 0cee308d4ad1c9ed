// Shares one value among all that name a tensor, as far as the builder's scopes let it.
#include "formats/onnx/constants.h"

#include <algorithm>

#include "builder/shaping.h"

namespace skiff::onnx {

const Tensor& PackedCodes::unpacked() const {
  if (!cache) cache = unpack_elements(bytes, type);
  return cache;
}

bool Constants::is_in_reach(int64_t graph) const {
  return std::binary_search(open_graphs_.begin(), open_graphs_.end(), graph);
}

template <class Proto>
Var Constants::shared(const Proto& proto) {
  Entry& entry = entries_[&proto];
  if (!entry.tensor) {
    entry.tensor = reader_.read(proto);
  } else if (is_in_reach(entry.graph)) {
    return entry.value;
  } else {
    // Each sub-graph will have it folded and packed for itself.
    budget_.spend(entry.tensor.bytes());
  }
  entry.graph = open_graphs_.back();
  entry.value = builder_.constant(entry.tensor);
  return entry.value;
}

Item Constants::of(const TensorProto& proto, bool may_recur) {
  const Var value = may_recur || proto.is_external ? shared(*reader_.first_alike(proto))
                                                   : builder_.constant(reader_.read(proto));
  if (!shares_bytes(proto.type)) return {value};
  const PackedCodes codes{{element_type(proto.type), Shape(proto.dims)}, value.constant()};
  return {.tensor = value, .packed = std::make_shared<const PackedCodes>(codes)};
}

Item Constants::of(const SparseTensorProto& proto) { return {shared(proto)}; }

Var Constants::transposed(Var matrix) {
  const Tensor weights = matrix.constant();
  if (!weights) return transpose(matrix, {1, 0});
  Entry& entry = transposes_[weights.data()];
  if (!entry.tensor || Type::of(entry.tensor) != Type::of(weights) || !is_in_reach(entry.graph)) {
    entry = {weights, transpose(matrix, {1, 0}), open_graphs_.back()};
  }
  return entry.value;
}

Vars Constants::once(std::string what, Vars operands, const std::function<Vars()>& derive) {
  Derived& entry = derived_[{std::move(what), std::move(operands)}];
  if (entry.values.empty() || !is_in_reach(entry.graph)) entry = {derive(), open_graphs_.back()};
  return entry.values;
}

}  // namespace skiff::onnx
