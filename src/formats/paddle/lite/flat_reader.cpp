// Containers 1 and 2, which hold FlatBuffers. The schema is small, so there is no generated code:
// fields are read by their slot, and each goes through the library's verifier first.
#include <flatbuffers/flatbuffers.h>

#include "formats/paddle/lite/containers.h"

namespace skiff::paddle::lite {
namespace {

void check_intact(bool verified) { require(verified, "the file is truncated or damaged"); }

/// One buffer, copied because the file leaves it unaligned.
class FlatBuffer {
 public:
  explicit FlatBuffer(Bytes bytes)
      : copy_(Tensor::copy_of(DType::kUInt8, {checked_size(bytes)}, bytes)),
        verifier_(copy_.values<uint8_t>().data(), bytes.size(), /*max_depth=*/16, kMaxTables),
        budget_(kMaxExpansion * std::ssize(bytes)) {}

  flatbuffers::Verifier& verifier() { return verifier_; }

  const flatbuffers::Table* root() {
    check_intact(verifier_.VerifyOffset(0) != 0);
    return flatbuffers::GetRoot<flatbuffers::Table>(copy_.data());
  }

  void spend(size_t bytes) { check_intact((budget_ -= static_cast<int64_t>(bytes)) >= 0); }

 private:
  static constexpr flatbuffers::uoffset_t kMaxTables = 1 << 24;
  /// Offsets may share their target, so a small file could otherwise unfold to any size.
  static constexpr int64_t kMaxExpansion = 16;

  static int64_t checked_size(Bytes bytes) {
    check_intact(bytes.size() >= 8 && bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE);
    return std::ssize(bytes);
  }

  Tensor copy_;
  flatbuffers::Verifier verifier_;
  int64_t budget_;
};

/// A table. One that is absent reads as if all its fields were.
class FlatTable {
 public:
  explicit FlatTable(FlatBuffer& buffer) : FlatTable(buffer, buffer.root()) {}

  template <class T>
  T number(int slot) const {
    if (table_ == nullptr) return 0;
    check_intact(table_->VerifyField<T>(buffer_.verifier(), field(slot), sizeof(T)));
    return table_->GetField<T>(field(slot), 0);
  }

  FlatTable record(int slot) const { return {buffer_, pointer<flatbuffers::Table>(slot)}; }
  std::string string(int slot) const { return text(pointer<flatbuffers::String>(slot)); }

  Bytes bytes(int slot) const {
    const auto* stored = vector<uint8_t>(slot);
    return stored == nullptr ? Bytes() : std::as_bytes(std::span(stored->data(), stored->size()));
  }

  template <class List, class Stored>
  List numbers(int slot) const {
    const auto* stored = vector<Stored>(slot);
    if (stored == nullptr) return {};
    buffer_.spend(stored->size() * (sizeof(typename List::value_type) - sizeof(Stored)));
    // Through a Cursor, as the verifier holds 8-byte items only to an alignment of 4.
    Cursor in(std::as_bytes(std::span(stored->Data(), stored->size() * sizeof(Stored))));
    List list;
    while (!in.rest().empty()) list.push_back(in.read<Stored>());
    return list;
  }

  Strings strings(int slot) const {
    Strings list;
    if (const auto* stored = vector<flatbuffers::Offset<flatbuffers::String>>(slot)) {
      for (const flatbuffers::String* item : *stored) list.push_back(text(item));
    }
    return list;
  }

  std::vector<FlatTable> records(int slot) const {
    std::vector<FlatTable> list;
    if (const auto* stored = vector<flatbuffers::Offset<flatbuffers::Table>>(slot)) {
      for (const flatbuffers::Table* item : *stored) list.push_back({buffer_, item});
    }
    return list;
  }

 private:
  /// What a table or a string costs in memory, however little the file spends on it.
  static constexpr size_t kObjectBytes = 64;

  FlatTable(FlatBuffer& buffer, const flatbuffers::Table* table) : buffer_(buffer), table_(table) {
    if (table == nullptr) return;
    buffer.spend(kObjectBytes);
    check_intact(table->VerifyTableStart(buffer.verifier()) && buffer.verifier().EndTable());
  }

  static flatbuffers::voffset_t field(int slot) {
    return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(slot));
  }

  template <class T>
  const T* pointer(int slot) const {
    if (table_ == nullptr) return nullptr;
    check_intact(table_->VerifyOffset(buffer_.verifier(), field(slot)));
    return table_->GetPointer<const T*>(field(slot));
  }

  template <class T>
  const flatbuffers::Vector<T>* vector(int slot) const {
    const auto* stored = pointer<flatbuffers::Vector<T>>(slot);
    check_intact(buffer_.verifier().VerifyVector(stored));
    if (stored != nullptr) buffer_.spend(stored->size() * sizeof(T));
    return stored;
  }

  std::string text(const flatbuffers::String* stored) const {
    check_intact(buffer_.verifier().VerifyString(stored));
    if (stored == nullptr) return {};
    buffer_.spend(kObjectBytes + stored->size());
    return stored->str();
  }

  FlatBuffer& buffer_;
  const flatbuffers::Table* table_;
};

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
