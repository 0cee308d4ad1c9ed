// Containers 1 and 2, which hold FlatBuffers.
#include "base/flat_table.h"
#include "formats/paddle/lite/containers.h"

namespace skiff::paddle::lite {
namespace {

/// Attr: 0 name, 1 kind, then a slot for each kind.
Attribute attribute_from(const FlatTable& attr) {
  using enum AttributeKind;
  switch (static_cast<AttributeKind>(attr.number<int32_t>(1))) {
    case kInt: return Ints{attr.number<int32_t>(2)};
    case kFloat: return Floats{attr.number<float>(3)};
    case kString: return Strings{attr.string(4)};
    case kInts: return attr.numbers<Ints, int32_t>(5);
    case kFloats: return attr.numbers<Floats, float>(6);
    case kStrings: return attr.strings(7);
    case kBool: return Ints{attr.number<uint8_t>(8)};
    case kBools: return attr.numbers<Ints, uint8_t>(9);
    case kBlock: return Ints{attr.number<int32_t>(10)};
    case kLong: return Ints{attr.number<int64_t>(11)};
    case kBlocks: return attr.numbers<Ints, int32_t>(12);
    case kLongs: return attr.numbers<Ints, int64_t>(13);
    case kDouble: return Floats{attr.number<double>(14)};
    case kDoubles: return attr.numbers<Floats, double>(15);
  }
  return Strings{kUnreadable};
}

/// Op: 0 type, 1 inputs, 2 outputs, 3 attributes. Var: 0 slot, 1 variables.
Operator operator_from(const FlatTable& record) {
  Operator op{.type = record.string(0)};
  for (const FlatTable& slot : record.records(1)) op.inputs[slot.string(0)] = slot.strings(1);
  for (const FlatTable& slot : record.records(2)) op.outputs[slot.string(0)] = slot.strings(1);
  for (const FlatTable& attr : record.records(3)) {
    op.attributes[attr.string(0)] = attribute_from(attr);
  }
  return op;
}

/// VarType: 0 kind, 2 dense {0 {0 element type, 1 sizes}, 1 levels of detail}.
Variable variable_from(const FlatTable& type) {
  constexpr int32_t kTensorArray = 13;
  const FlatTable dense = type.record(2);
  const FlatTable tensor = dense.record(0);
  Shape shape;
  for (const int64_t size : tensor.numbers<Ints, int64_t>(1))
    shape.push_back(std::max(size, kFree));
  return {.dtype = dtype_of_code(tensor.number<int32_t>(0)),
          .shape = shape,
          .is_array = type.number<int32_t>(0) == kTensorArray,
          .lod_level = dense.number<int32_t>(1)};
}

/// Param: 1 name, 3 {2 sizes, 3 element type, 4 data}.
void add_parameter(const FlatTable& parameter, ProgramDesc& program) {
  const std::string name = parameter.string(1);
  const FlatTable tensor = parameter.record(3);
  program.parameters[name] =
      make_parameter(name, dtype_of_code(tensor.number<int32_t>(3)),
                     Shape(tensor.numbers<Ints, int64_t>(2)), tensor.bytes(4));
}

/// Container 2 has a buffer for each parameter, behind two headers that state their own sizes.
void add_streamed_parameters(Cursor in, ProgramDesc& program) {
  in.read<uint16_t>();  // version
  in.take(in.read<uint16_t>());
  Cursor header(in.take(in.read<uint16_t>()));
  for (int count = header.read<uint16_t>(); count > 0; --count) {
    const Bytes entry = in.take(in.read<uint32_t>());
    Cursor past_offset(entry);
    past_offset.take(Cursor(entry).read<uint32_t>());
    FlatBuffer buffer(past_offset.rest());
    add_parameter(FlatTable(buffer), program);
  }
}

}  // namespace

ProgramDesc read_flat(int container, Bytes graph, Bytes parameters) {
  ProgramDesc program;
  FlatBuffer buffer(graph);
  // ProgramDesc: 0 blocks. Block: 2 variables {0 name, 1 type}, 3 operators.
  for (const FlatTable& stored : FlatTable(buffer).records(0)) {
    Block& block = program.blocks.emplace_back();
    for (const FlatTable& variable : stored.records(2)) {
      block.variables[variable.string(0)] = variable_from(variable.record(1));
    }
    for (const FlatTable& op : stored.records(3)) block.operators.push_back(operator_from(op));
  }
  if (container == 1) {
    FlatBuffer all(parameters);
    for (const FlatTable& parameter : FlatTable(all).records(0)) add_parameter(parameter, program);
  } else {
    add_streamed_parameters(Cursor(parameters), program);
  }
  return program;
}

}  // namespace skiff::paddle::lite
