// Finds an operator's inputs and attributes.
#include "formats/paddle/lower/call.h"

#include "base/convert.h"
#include "builder/arithmetic.h"
#include "builder/shaping.h"
#include "formats/paddle/name_list.h"

namespace skiff::paddle {
namespace {

struct StandIn {
  std::string_view attribute;
  std::string_view slot;
};

/// Where an attribute has several slots, the first that is filled counts.
constexpr StandIn kStandIns[] = {
    {"axes", "AxesTensorList"},
    {"axes", "AxesTensor"},
    {"axis", "AxisTensor"},
    {"axis", "Axis"},
    {"bias", "BiasTensor"},
    {"depth", "depth_tensor"},
    {"dim", "AxisTensor"},
    {"dim", "AxisTensorList"},
    {"ends", "EndsTensor"},
    {"ends", "EndsTensorList"},
    {"expand_times", "ExpandTimes"},
    {"expand_times", "expand_times_tensor"},
    {"factor", "FactorTensor"},
    {"k", "K"},
    {"max", "Max"},
    {"maxlen", "MaxLenTensor"},
    {"min", "Min"},
    {"offsets", "OffsetsTensor"},
    {"offsets", "Offsets"},
    {"output_shape", "OutputShape"},
    {"paddings", "Paddings"},
    {"repeat_times", "RepeatTimes"},
    {"repeat_times", "repeat_times_tensor"},
    {"scale", "ScaleTensor"},
    {"sections", "SectionsTensorList"},
    {"shape", "ShapeTensor"},
    {"shape", "ShapeTensorList"},
    {"shape", "Shape"},
    {"shape", "expand_shapes_tensor"},
    {"shifts", "ShiftsTensor"},
    {"starts", "StartsTensor"},
    {"starts", "StartsTensorList"},
    {"steps", "StepsTensorList"},
    {"strides", "StridesTensor"},
    {"strides", "StridesTensorList"},
    {"value", "ValueTensor"},
};

/// Any number of operators may name one tensor as an attribute, and each would get a copy.
constexpr int64_t kMaxStandInElements = 64;

template <class List>
typename List::value_type only_item(const List& values, std::string_view attribute) {
  require(values.size() == 1, "its {} should be one value, found {}", attribute, values.size());
  return values[0];
}

void append(Ints& list, const Tensor& tensor) {
  for (const int64_t value : to_integers(tensor)) list.push_back(value);
}

void append(Floats& list, const Tensor& tensor) {
  for (const double value : to_doubles(tensor)) list.push_back(value);
}

/// An attribute's numbers; a false tensor if it has none.
Tensor tensor_of(const Attribute& attribute) {
  if (const Ints* ints = std::get_if<Ints>(&attribute)) {
    return Tensor::copy_of({std::ssize(*ints)}, *ints);
  }
  const Floats* floats = std::get_if<Floats>(&attribute);
  return floats != nullptr ? Tensor::copy_of({std::ssize(*floats)}, *floats) : Tensor();
}

}  // namespace

VariableValue Call::content(std::string_view slot, size_t index) const {
  require(index < input_names(slot).size(), "the input {} is missing", slot);
  const std::string& name = input_names(slot)[index];
  read_.emplace(slot);
  const VariableValue found = interpreter_.find(name);
  if (found) return found;
  if (!found.omitted.empty()) {
    unsupported("it reads an operator's result '{}', which Skiff does not compute", found.omitted);
  }
  // Paddle 1 and 2 have no operator that makes an array: it is empty until it is written.
  const Variable* variable = interpreter_.declared(name);
  require(variable != nullptr && variable->is_array, "nothing computes its input '{}'", name);
  const Var none = builder().integers({});
  return {.array = {cast(none, variable->dtype.value_or(DType::kFloat32)), none, none}};
}

Var Call::tensor(std::string_view slot, size_t index) const {
  const VariableValue found = content(slot, index);
  if (found.is_array()) unsupported("the input {} is an array of tensors", slot);
  return found.tensor;
}

Var Call::input(std::string_view slot) const {
  const size_t count = input_names(slot).size();
  require(count <= 1, "the input {} should be one tensor, found {}", slot, count);
  return tensor(slot, 0);
}

Var Call::sized(std::string_view slot, int64_t first_axis) const {
  Var x = input(slot);
  const Variable* declared = interpreter_.declared(input_names(slot)[0]);
  if (declared == nullptr || !x.ranked() || declared->shape.rank() != x.rank()) return x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool wanted = axis >= first_axis + (first_axis < 0 ? x.rank() : 0);
    if (!wanted || x.size(axis) != kFree || declared->shape[axis] <= 0) continue;
    Shape others_kept = Shape::filled(x.rank(), 0);
    others_kept[axis] = declared->shape[axis];
    x = builder().add(op::Reshape{}, {x, Integers(others_kept).in(builder())});
  }
  return x;
}

Vars Call::inputs(std::string_view slot) const {
  Vars all{tensor(slot, 0)};
  while (all.size() < input_names(slot).size()) all.push_back(tensor(slot, all.size()));
  return all;
}

std::string_view Call::stand_in(std::string_view attribute) const {
  if (has(attribute)) return attribute;
  for (const StandIn& row : kStandIns) {
    if (row.attribute == attribute && has(row.slot)) return row.slot;
  }
  return {};
}

void Call::note(std::string_view attribute) const {
  read_.emplace(attribute);
  for (const StandIn& row : kStandIns) {
    if (row.attribute == attribute && has(row.slot)) read_.emplace(row.slot);
  }
}

void Call::overridden(std::string_view names) const {
  while (!names.empty()) note(next_word(names));
}

bool Call::given(std::string_view attribute) const {
  const auto found = op_.attributes.find(attribute);
  return !stand_in(attribute).empty() ||
         (found != op_.attributes.end() &&
          std::visit([](const auto& list) { return !list.empty(); }, found->second));
}

template <class List>
List Call::numbers(std::string_view attribute, List fallback) const {
  note(attribute);
  List list;
  if (const std::string_view slot = stand_in(attribute); !slot.empty()) {
    for (const Var part : inputs(slot)) {
      if (!part.constant()) unsupported("its {} is computed while the model runs", attribute);
      require(std::ssize(list) + part.constant().elements() <= kMaxStandInElements,
              "a tensor of more than {} elements gives its {}", kMaxStandInElements, attribute);
      append(list, part.constant());
    }
    return list;
  }
  const auto found = op_.attributes.find(attribute);
  if (found == op_.attributes.end()) return fallback;
  const Tensor values = tensor_of(found->second);
  require(static_cast<bool>(values), "the attribute {} should hold numbers", attribute);
  append(list, values);
  return list;
}

Ints Call::ints(std::string_view attribute, Ints fallback) const {
  Ints values = numbers(attribute, std::move(fallback));
  for (const int64_t value : values) {
    require(value >= INT32_MIN && value <= INT32_MAX, "its {} is out of range: {}", attribute,
            value);
  }
  return values;
}

Floats Call::floats(std::string_view attribute, Floats fallback) const {
  return numbers(attribute, std::move(fallback));
}

int64_t Call::integer(std::string_view attribute, int64_t fallback) const {
  const Ints values = ints(attribute);
  return values.empty() ? fallback : only_item(values, attribute);
}

int64_t Call::integer(std::string_view attribute) const {
  require(given(attribute), "the attribute {} is missing", attribute);
  return integer(attribute, 0);
}

double Call::number(std::string_view attribute, double fallback) const {
  const Floats values = floats(attribute);
  return values.empty() ? fallback : only_item(values, attribute);
}

bool Call::flag(std::string_view attribute, bool fallback) const {
  return integer(attribute, fallback ? 1 : 0) != 0;
}

std::string Call::text(std::string_view attribute, std::string_view fallback) const {
  if (!given(attribute)) return std::string(fallback);
  note(attribute);
  const Strings* texts = stand_in(attribute).empty()
                             ? std::get_if<Strings>(&op_.attributes.find(attribute)->second)
                             : nullptr;
  require(texts != nullptr, "the attribute {} should hold text", attribute);
  return only_item(*texts, attribute);
}

std::string Call::choice(std::string_view attribute, std::string_view allowed) const {
  std::string value = text(attribute);
  if (value.empty()) return std::string(next_word(allowed));
  if (!is_among(value, allowed)) {
    unsupported("its {} is '{}', and Skiff knows only: {}", attribute, value, allowed);
  }
  return value;
}

DType Call::dtype(std::string_view attribute, DType fallback) const {
  const int64_t code = integer(attribute, -1);
  if (code < 0) return fallback;
  const std::optional<DType> found = dtype_of_code(code);
  if (!found) unsupported("its {} is an element type that Skiff lacks", attribute);
  return *found;
}

Var Call::integers(std::string_view attribute, const Ints& fallback) const {
  note(attribute);
  const std::string_view slot = stand_in(attribute);
  if (slot.empty()) return builder().integers(numbers(attribute, fallback));
  Vars parts = inputs(slot);
  if (parts.size() == 1) parts[0] = sized(slot, 0);
  // The items of a list are single numbers, and saying so fixes its length.
  const int64_t length = parts.size() > 1 || slot.ends_with("List") ? 1 : -1;
  for (Var& part : parts) part = reshape(cast(part, DType::kInt64), {length});
  return concat(parts, 0);
}

Var Call::scalar(std::string_view attribute, double fallback, DType dtype) const {
  note(attribute);
  if (const std::string_view slot = stand_in(attribute); !slot.empty()) {
    return reshape(cast(input(slot), dtype), Shape());
  }
  if (is_float(dtype) || dtype == DType::kBool || !given(attribute)) {
    return builder().scalar(number(attribute, fallback), dtype);
  }
  return builder().constant(
      from_integers(dtype, {}, Ints{only_item(numbers(attribute, Ints()), attribute)}));
}

void Call::set(std::string_view slot, Var value) const { set(slot, VariableValue{value}); }

void Call::set(std::string_view slot, const Vars& values) const {
  const size_t wanted = output_names(slot).size();
  require(wanted == 0 || wanted == values.size(), "it names {} outputs in {}, but gives {}", wanted,
          slot, values.size());
  for (size_t i = 0; i < wanted; ++i) set(slot, VariableValue{values[i]}, i);
}

void Call::set(std::string_view slot, const VariableValue& content, size_t index) const {
  if (index >= output_names(slot).size()) return;
  set_.emplace(slot);
  const std::string& name = output_names(slot)[index];
  const Variable* variable = interpreter_.declared(name);
  const bool is_scalar = content.tensor && content.tensor.ranked() && content.tensor.rank() == 0;
  const bool needs_axis =
      !interpreter_.program.has_scalars || (variable != nullptr && variable->shape == Shape{1});
  interpreter_.assign(
      name, is_scalar && needs_axis ? VariableValue{reshape(content.tensor, {1})} : content);
}

}  // namespace skiff::paddle
