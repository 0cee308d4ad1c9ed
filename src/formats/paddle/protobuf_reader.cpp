// Reads the ProgramDesc message of Paddle 1 and 2. Field numbers are those of framework.proto.
#include <protozero/pbf_reader.hpp>

#include "base/error.h"
#include "base/protobuf.h"
#include "formats/paddle/readers.h"

namespace skiff::paddle {
namespace {

using protozero::pbf_reader;
using namespace protobuf;

constexpr int64_t kDenseTensor = 7;
constexpr int64_t kTensorArray = 13;

pbf_reader reader_of(Bytes bytes) { return {as_text(bytes).data(), bytes.size()}; }

/// Calls `read` on each sub-message in field `tag`, and skips the rest.
template <class Read>
void for_field(pbf_reader message, uint32_t tag, Read read) {
  while (message.next(tag, Wire::length_delimited)) read(message.get_message());
}

/// One element of a repeated integer field, or all of them if they are packed.
void append_integers(pbf_reader& field, Ints& values) {
  if (field.wire_type() == Wire::varint) return values.push_back(field.get_int64());
  for (const int64_t value : field.get_packed_int64()) values.push_back(value);
}

void read_description(pbf_reader message, Variable& variable) {
  Ints sizes;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): variable.dtype = dtype_of_code(message.get_int64()); break;
      case varint(2):
      case sized(2): append_integers(message, sizes); break;
      default: message.skip();
    }
  }
  for (int64_t& size : sizes) size = std::max(size, kFree);
  variable.shape = Shape(sizes);
}

void read_dense_tensor(pbf_reader message, Variable& variable) {
  while (message.next()) {
    switch (message.tag_and_type()) {
      case sized(1): read_description(message.get_message(), variable); break;
      case varint(2): variable.lod_level = message.get_int64(); break;
      default: message.skip();
    }
  }
}

/// Returns the kind of variable.
int64_t read_type(pbf_reader message, Variable& variable) {
  int64_t kind = 0;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): kind = message.get_int64(); break;
      case sized(3):
      case sized(4): read_dense_tensor(message.get_message(), variable); break;
      default: message.skip();
    }
  }
  return kind;
}

void read_variable(pbf_reader message, Block& block) {
  std::string name;
  Variable variable;
  int64_t kind = 0;
  bool persistable = false;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case sized(1): name = message.get_string(); break;
      case sized(2): kind = read_type(message.get_message(), variable); break;
      case varint(3): persistable = message.get_int64() != 0; break;
      default: message.skip();
    }
  }
  variable.is_array = kind == kTensorArray;
  variable.parameter = persistable && kind == kDenseTensor;
  block.variables[name] = variable;
}

void read_slot(pbf_reader message, ByName<Strings>& slots) {
  std::string name;
  Strings variables;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case sized(1): name = message.get_string(); break;
      case sized(2): variables.push_back(message.get_string()); break;
      default: message.skip();
    }
  }
  slots[name] = std::move(variables);
}

void append_scalar(pbf_reader message, Ints& ints, Floats& floats, Strings& strings) {
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(2):
      case varint(3): ints.push_back(message.get_int64()); break;
      case fixed64(4): floats.push_back(message.get_double()); break;
      case sized(5):  // complex
        strings.assign(1, kUnreadable);
        message.skip();
        break;
      default: message.skip();
    }
  }
}

/// The field that holds the value tells its kind, so the attribute's own type field is not needed.
void read_attribute(pbf_reader message, Operator& op) {
  constexpr uint32_t kIntegerFields =
      1 << 3 | 1 << 6 | 1 << 10 | 1 << 11 | 1 << 12 | 1 << 13 | 1 << 14 | 1 << 15;
  std::string name;
  Ints ints;
  Floats floats;
  Strings strings;
  Strings variables;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case sized(1): name = message.get_string(); break;
      case fixed32(4):
      case fixed32(7): floats.push_back(message.get_float()); break;
      case fixed64(16):
      case fixed64(19): floats.push_back(message.get_double()); break;
      case sized(7):
        for (const float value : message.get_packed_float()) floats.push_back(value);
        break;
      case sized(16):
        for (const double value : message.get_packed_double()) floats.push_back(value);
        break;
      case sized(5):
      case sized(8): strings.push_back(message.get_string()); break;
      case sized(17):
      case sized(18): variables.push_back(message.get_string()); break;
      case sized(20):
      case sized(21): append_scalar(message.get_message(), ints, floats, strings); break;
      default:
        if (message.tag() < 32 && (kIntegerFields >> message.tag() & 1) != 0 &&
            (message.wire_type() == Wire::varint ||
             message.wire_type() == Wire::length_delimited)) {
          append_integers(message, ints);
        } else {
          message.skip();
        }
    }
  }
  // The Python call stack of each operator can be most of a file.
  if (name == "op_callstack") return;
  if (!variables.empty()) {
    op.inputs[name] = std::move(variables);
  } else if (!strings.empty()) {
    op.attributes[name] = std::move(strings);
  } else if (!floats.empty()) {
    require(ints.empty(), "the attribute '{}' mixes integers and floats", name);
    op.attributes[name] = std::move(floats);
  } else {
    op.attributes[name] = std::move(ints);
  }
}

Operator read_operator(pbf_reader message) {
  Operator op;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case sized(1): read_slot(message.get_message(), op.inputs); break;
      case sized(2): read_slot(message.get_message(), op.outputs); break;
      case sized(3): op.type = message.get_string(); break;
      case sized(4): read_attribute(message.get_message(), op); break;
      default: message.skip();
    }
  }
  return op;
}

Block read_block(pbf_reader message) {
  Block block;
  for_field(message, 3, [&](pbf_reader part) { read_variable(part, block); });
  for_field(message, 4, [&](pbf_reader part) { block.operators.push_back(read_operator(part)); });
  return block;
}

/// Development builds of any age, and releases before 1.6, write the version 0.
int64_t estimate_version(Bytes bytes, const ProgramDesc& program) {
  // Paddle 2 added a list of the operators that have been revised, and Paddle 3 put `round` on it.
  bool lists_revisions = false;
  bool lists_round = false;
  for_field(reader_of(bytes), 5, [&](pbf_reader list) {
    for_field(list, 1, [&](pbf_reader entry) {
      lists_revisions = true;
      while (entry.next(1, Wire::length_delimited)) lists_round |= entry.get_string() == "round";
    });
  });
  if (lists_revisions) return lists_round ? INT64_MAX : release(2, 0);
  // Paddle 1 gave this to all its element-wise operators.
  for (const Block& block : program.blocks) {
    for (const Operator& op : block.operators) {
      if (op.attributes.contains("x_data_format")) return release(1, 0);
    }
  }
  return INT64_MAX;
}

}  // namespace

bool is_protobuf_program(Bytes bytes) {
  // Field 1 with a length opens the first block, which begins with its number, 0, and its parent.
  std::string_view text = as_text(bytes);
  if (!text.starts_with('\x0a')) return false;
  size_t last = 1;
  while (last < std::min<size_t>(text.size(), 6) && (text[last] & 0x80) != 0) ++last;
  text.remove_prefix(std::min(last + 1, text.size()));
  return text.starts_with(std::string_view("\x08\x00\x10", 3));
}

Variable read_tensor_description(Bytes bytes) try {
  Variable variable;
  read_description(reader_of(bytes), variable);
  return variable;
} catch (const protozero::exception&) {
  fail("a tensor's description is damaged");
}

ProgramDesc read_protobuf(Bytes bytes) try {
  ProgramDesc program{.format = "paddle"};
  int64_t version = 0;
  for_field(reader_of(bytes), 1,
            [&](pbf_reader part) { program.blocks.push_back(read_block(part)); });
  for_field(reader_of(bytes), 4, [&](pbf_reader part) {
    while (part.next(1, Wire::varint)) version = part.get_int64();
  });
  // Without a version, the declared shapes decide.
  program.has_scalars = version == 0 || version >= release(2, 5);
  program.version = version != 0 ? version : estimate_version(bytes, program);
  return program;
} catch (const protozero::exception&) {
  fail("the Paddle program is truncated or damaged; copy or export it again");
}

}  // namespace skiff::paddle
