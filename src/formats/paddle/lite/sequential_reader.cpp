// Container 0, which Paddle-Lite wrote before 2.7. A record is all its fields in order, used or
// not. A list or a string is a 64-bit count and then its items.
#include <array>

#include "formats/paddle/lite/containers.h"

namespace skiff::paddle::lite {
namespace {

/// Every item takes at least a byte, so a damaged count soon runs into the end of the file.
template <class ReadItem>
void repeat(Cursor& in, const ReadItem& read_item) {
  for (auto count = in.read<uint64_t>(); count > 0; --count) read_item();
}

std::string next_string(Cursor& in) { return std::string(as_text(in.take(in.read<uint64_t>()))); }

Strings next_strings(Cursor& in) {
  Strings strings;
  repeat(in, [&] { strings.push_back(next_string(in)); });
  return strings;
}

template <class List, class Stored>
List next_numbers(Cursor& in) {
  List numbers;
  repeat(in, [&] { numbers.push_back(in.read<Stored>()); });
  return numbers;
}

/// This container numbers the element types in an order of its own.
std::optional<DType> stored_dtype(int32_t code) {
  using enum DType;
  constexpr std::array kByCode{kBool,    kInt16,   kInt32,  kInt64, kFloat16,
                               kFloat32, kFloat64, kUInt64, kUInt8, kInt8};
  return code >= 0 && code < std::ssize(kByCode) ? std::optional(kByCode[code]) : std::nullopt;
}

void skip_tensor_type(Cursor& in, bool has_lod_level) {
  in.read<int32_t>();
  next_numbers<Ints, int64_t>(in);
  if (has_lod_level) in.read<int32_t>();
}

/// The optimiser left sizes and element types unset, so there is little to keep.
void next_variable(Cursor& in, Block& block) {
  constexpr int32_t kTensorArray = 16;
  const std::string name = next_string(in);
  block.variables[name] = {.is_array = in.read<int32_t>() == kTensorArray, .ranked = false};
  skip_tensor_type(in, false);                      // as selected rows
  skip_tensor_type(in, true);                       // as a dense tensor
  skip_tensor_type(in, true);                       // as an array
  repeat(in, [&] { skip_tensor_type(in, true); });  // as a reader
  next_numbers<Ints, int32_t>(in);                  // as a tuple
  in.read<uint8_t>();                               // persistable
}

void next_attribute(Cursor& in, Operator& op) {
  const std::string name = next_string(in);
  const auto kind = in.read<int32_t>();
  // In the order of AttributeKind, which a braced list is sure to keep.
  const std::array<Attribute, 12> fields{
      Ints{in.read<int32_t>()},        Floats{in.read<float>()},
      Strings{next_string(in)},        next_numbers<Ints, int32_t>(in),
      next_numbers<Floats, float>(in), next_strings(in),
      Ints{in.read<uint8_t>()},        next_numbers<Ints, uint8_t>(in),
      Ints{in.read<int32_t>()},        Ints{in.read<int64_t>()},
      next_numbers<Ints, int32_t>(in), next_numbers<Ints, int64_t>(in)};
  const bool is_known = kind >= 0 && kind < std::ssize(fields);
  op.attributes[name] = is_known ? fields[kind] : Strings{kUnreadable};
}

Operator next_operator(Cursor& in) {
  Operator op{.type = next_string(in)};
  for (ByName<Strings>* slots : {&op.inputs, &op.outputs}) {
    repeat(in, [&] {
      const std::string slot = next_string(in);
      (*slots)[slot] = next_strings(in);
    });
  }
  repeat(in, [&] { next_attribute(in, op); });
  in.read<uint8_t>();  // is_target
  return op;
}

void next_parameter(Cursor& in, ProgramDesc& program) {
  const std::string name = next_string(in);
  in.take(sizeof(uint32_t) + sizeof(uint64_t));  // version and levels of detail
  repeat(in, [&] { next_numbers<Ints, int64_t>(in); });
  in.read<uint32_t>();  // version
  const std::optional<DType> dtype = stored_dtype(in.read<int32_t>());
  const Shape shape(next_numbers<Ints, int64_t>(in));
  program.parameters[name] = make_parameter(name, dtype, shape, in.take(in.read<uint64_t>()));
}

}  // namespace

ProgramDesc read_sequential(Bytes graph, Bytes parameters) {
  ProgramDesc program;
  Cursor in(graph);
  repeat(in, [&] {
    Block& block = program.blocks.emplace_back();
    in.take(2 * sizeof(int32_t));  // its own number and its parent's
    repeat(in, [&] { next_variable(in, block); });
    repeat(in, [&] { block.operators.push_back(next_operator(in)); });
    in.read<int32_t>();  // its forward block
  });
  in = Cursor(parameters);
  repeat(in, [&] { next_parameter(in, program); });
  return program;
}

}  // namespace skiff::paddle::lite
