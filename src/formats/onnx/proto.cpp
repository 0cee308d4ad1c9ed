// Reads onnx.proto's messages. The numbers in the cases are its field numbers.
#include "formats/onnx/proto.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "base/error.h"
#include "base/limits.h"
#include "base/protobuf.h"
#include "formats/onnx/name_table.h"
#include "skiff/shape.h"

namespace skiff::onnx {
namespace {

using Reader = protozero::pbf_reader;
using namespace protobuf;

std::string_view read_text(Reader& in) {
  const protozero::data_view view = in.get_view();
  return {view.data(), view.size()};
}

std::string_view unread_bytes(const Reader& in) { return {in.data().data(), in.data().size()}; }

std::string_view read_domain(Reader& in) {
  const std::string_view domain = read_text(in);
  return domain == "ai.onnx" ? "" : domain;
}

/// The bytes of a field of fixed width.
std::string_view read_fixed(Reader& in) {
  const char* begin = in.data().data();
  in.skip();
  return {begin, in.data().data()};
}

/// One entry of a repeated integer field, or all of a packed one.
void read_integers(Reader& in, std::vector<int64_t>& values) {
  if (in.wire_type() == Wire::varint) {
    values.push_back(in.get_int64());
    return;
  }
  for (const int64_t value : in.get_packed_int64()) values.push_back(value);
}

StringPairs::value_type parse_pair(Reader in) {
  StringPairs::value_type pair;
  while (in.next()) {
    switch (in.tag_and_type()) {
      case sized(1): pair.first = read_text(in); break;
      case sized(2): pair.second = read_text(in); break;
      default: in.skip();
    }
  }
  return pair;
}

TensorProto parse_tensor(Reader in) {
  TensorProto tensor{.encoded = unread_bytes(in)};
  while (in.next()) {
    if (in.tag() == 4) tensor.field_type = 1;
    if (in.tag() == 10) tensor.field_type = 11;
    switch (in.tag_and_type()) {
      case varint(1):
      case sized(1): read_integers(in, tensor.dims); break;
      case varint(2): tensor.type = in.get_int32(); break;
      case sized(4):
      case sized(9):
      case sized(10): tensor.raw.push_back(read_text(in)); break;
      case fixed32(4):
      case fixed64(10): tensor.raw.push_back(read_fixed(in)); break;
      case varint(5):
      case varint(7):
      case varint(11):
      case sized(5):
      case sized(7):
      case sized(11): read_integers(in, tensor.integers); break;
      case sized(8): tensor.name = read_text(in); break;
      case sized(13): tensor.external.push_back(parse_pair(in.get_message())); break;
      case varint(14): tensor.is_external = in.get_int32() == 1; break;
      default: in.skip();
    }
  }
  return tensor;
}

SparseTensorProto parse_sparse_tensor(Reader in) {
  SparseTensorProto tensor;
  while (in.next()) {
    switch (in.tag_and_type()) {
      case sized(1): tensor.values = parse_tensor(in.get_message()); break;
      case sized(2): tensor.indices = parse_tensor(in.get_message()); break;
      case varint(3):
      case sized(3): read_integers(in, tensor.dims); break;
      default: in.skip();
    }
  }
  return tensor;
}

/// Exporters also write -1 for a size that they do not know.
int64_t parse_dimension(Reader in) {
  const int64_t size = in.next(1, Wire::varint) ? in.get_int64() : kFree;
  return size >= 0 ? size : kFree;
}

std::vector<int64_t> parse_shape(Reader in) {
  std::vector<int64_t> dims;
  while (in.next(1, Wire::length_delimited)) dims.push_back(parse_dimension(in.get_message()));
  return dims;
}

void parse_tensor_type(Reader in, ValueInfoProto& value) {
  while (in.next()) {
    switch (in.tag_and_type()) {
      case varint(1): value.type = in.get_int32(); break;
      case sized(2): value.dims = parse_shape(in.get_message()); break;
      default: in.skip();
    }
  }
}

void parse_type(Reader in, ValueInfoProto& value) {
  while (in.next()) {
    switch (in.tag_and_type()) {
      case sized(1): parse_tensor_type(in.get_message(), value); continue;
      case sized(4): value.container = "sequence"; break;
      case sized(5): value.container = "map"; break;
      case sized(8): value.container = "sparse tensor"; break;
      case sized(9): value.container = "optional"; break;
      default: break;
    }
    in.skip();
  }
}

ValueInfoProto parse_value_info(Reader in) {
  ValueInfoProto value;
  while (in.next()) {
    switch (in.tag_and_type()) {
      case sized(1): value.name = read_text(in); break;
      case sized(2): parse_type(in.get_message(), value); break;
      default: in.skip();
    }
  }
  return value;
}

GraphProto parse_graph(Reader in, int depth);

/// Of what the fields hold, which must also be what AttributeProto.AttributeType `type` declares.
AttributeProto::Kind kind_of(const AttributeProto& attribute, int32_t type) {
  using enum AttributeProto::Kind;
  constexpr AttributeProto::Kind kDeclared[] = {kEmpty,   kFloats, kIntegers, kStrings,
                                                kTensor,  kGraph,  kFloats,   kIntegers,
                                                kStrings, kOther,  kOther,    kTensor};
  const auto declared = type >= 0 && type < std::ssize(kDeclared) ? kDeclared[type] : kOther;
  AttributeProto::Kind held = kEmpty;
  const auto note = [&](bool is_there, AttributeProto::Kind kind) {
    if (is_there) held = held == kEmpty ? kind : kOther;
  };
  note(!attribute.floats.empty(), kFloats);
  note(!attribute.integers.empty(), kIntegers);
  note(!attribute.strings.empty(), kStrings);
  note(attribute.tensor != nullptr, kTensor);
  note(attribute.sparse_tensor != nullptr, kTensor);
  note(attribute.graph != nullptr, kGraph);
  if (declared == kEmpty || declared == held) return held;
  // Writers cannot always tell of which type an empty list is.
  return held == kEmpty && declared <= kStrings ? kEmpty : kOther;
}

AttributeProto parse_attribute(Reader in, int depth) {
  AttributeProto attribute{.encoded = unread_bytes(in)};
  int32_t type = 0;
  while (in.next()) {
    switch (in.tag_and_type()) {
      case sized(1): attribute.name = read_text(in); break;
      case fixed32(2):
      case fixed32(7): attribute.floats.push_back(in.get_float()); break;
      case sized(7):
        for (const float value : in.get_packed_float()) attribute.floats.push_back(value);
        break;
      case varint(3):
      case varint(8):
      case sized(8): read_integers(in, attribute.integers); break;
      case sized(4):
      case sized(9): attribute.strings.push_back(read_text(in)); break;
      case sized(5):
        attribute.tensor = std::make_unique<TensorProto>(parse_tensor(in.get_message()));
        break;
      case sized(6):
        attribute.graph = std::make_unique<GraphProto>(parse_graph(in.get_message(), depth + 1));
        break;
      case varint(20): type = in.get_int32(); break;
      case sized(21): attribute.reference = read_text(in); break;
      case sized(22):
        attribute.sparse_tensor =
            std::make_unique<SparseTensorProto>(parse_sparse_tensor(in.get_message()));
        break;
      default: in.skip();
    }
  }
  // Writers that follow proto3 leave out a value that is zero.
  if (kind_of(attribute, type) == AttributeProto::Kind::kEmpty) {
    if (type == 1) attribute.floats.resize(1);
    if (type == 2) attribute.integers.resize(1);
    if (type == 3) attribute.strings.resize(1);
  }
  attribute.is_list = type >= 6 && type <= 8;
  attribute.kind = kind_of(attribute, type);
  return attribute;
}

/// Drops exact repeats too. `type` and `name` are those of the owner.
void sort_attributes(std::vector<AttributeProto>& attributes, std::string_view type,
                     std::string_view name) {
  std::sort(attributes.begin(), attributes.end(),
            [](const AttributeProto& a, const AttributeProto& b) { return a.name < b.name; });
  const auto repeats = [&](const AttributeProto& a, const AttributeProto& b) {
    require(a.name != b.name || a.encoded == b.encoded,
            "{} '{}': attribute '{}' is given twice, with different values", type, name, a.name);
    return a.name == b.name;
  };
  attributes.erase(std::unique(attributes.begin(), attributes.end(), repeats), attributes.end());
}

NodeProto parse_node(Reader in, int depth) {
  NodeProto node;
  while (in.next()) {
    switch (in.tag_and_type()) {
      case sized(1): node.inputs.push_back(read_text(in)); break;
      case sized(2): node.outputs.push_back(read_text(in)); break;
      case sized(3): node.name = read_text(in); break;
      case sized(4): node.type = read_text(in); break;
      case sized(5): node.attributes.push_back(parse_attribute(in.get_message(), depth)); break;
      case sized(7): node.domain = read_domain(in); break;
      case sized(8): node.overload = read_text(in); break;
      default: in.skip();
    }
  }
  const bool goes_by_output = node.name.empty() && !node.outputs.empty();
  sort_attributes(node.attributes, node.type, goes_by_output ? node.outputs[0] : node.name);
  return node;
}

/// Runtimes differ on which of two weights of one name counts.
void check_weights_differ_in_name(const GraphProto& graph) {
  NameTable<std::string_view, std::string_view> encodings;
  const auto check = [&](std::string_view name, std::string_view encoded) {
    if (name.empty() || encodings.add(name, encoded)) return;
    require(!encoded.empty() && encodings[name] == encoded, "two different weights are named '{}'",
            name);
  };
  for (const TensorProto& tensor : graph.initializers) check(tensor.name, tensor.encoded);
  for (const SparseTensorProto& tensor : graph.sparse_initializers) check(tensor.values.name, {});
}

GraphProto parse_graph(Reader in, int depth) {
  check_nesting(depth);
  GraphProto graph;
  while (in.next()) {
    switch (in.tag_and_type()) {
      case sized(1): graph.nodes.push_back(parse_node(in.get_message(), depth)); break;
      case sized(5): graph.initializers.push_back(parse_tensor(in.get_message())); break;
      case sized(11): graph.inputs.push_back(parse_value_info(in.get_message())); break;
      case sized(12): graph.outputs.push_back(parse_value_info(in.get_message())); break;
      case sized(15):
        graph.sparse_initializers.push_back(parse_sparse_tensor(in.get_message()));
        break;
      default: in.skip();
    }
  }
  check_weights_differ_in_name(graph);
  return graph;
}

Opset parse_opset(Reader in) {
  Opset opset;
  while (in.next()) {
    switch (in.tag_and_type()) {
      case sized(1): opset.domain = read_domain(in); break;
      case varint(2): opset.version = in.get_int64(); break;
      default: in.skip();
    }
  }
  return opset;
}

FunctionProto parse_function(Reader in) {
  FunctionProto function{.encoded = unread_bytes(in)};
  while (in.next()) {
    switch (in.tag_and_type()) {
      case sized(1): function.name = read_text(in); break;
      case sized(4): function.body.inputs.push_back({.name = read_text(in)}); break;
      case sized(5): function.body.outputs.push_back({.name = read_text(in)}); break;
      case sized(7): function.body.nodes.push_back(parse_node(in.get_message(), 0)); break;
      case sized(9): function.opsets.push_back(parse_opset(in.get_message())); break;
      case sized(10): function.domain = read_domain(in); break;
      case sized(11): function.defaults.push_back(parse_attribute(in.get_message(), 0)); break;
      case sized(13): function.overload = read_text(in); break;
      default: in.skip();
    }
  }
  sort_attributes(function.defaults, "function", function.name);
  return function;
}

ModelProto parse_model(Reader in) {
  ModelProto model;
  int64_t ir_version = 0;
  bool has_graph = false;
  while (in.next()) {
    switch (in.tag_and_type()) {
      case varint(1): ir_version = in.get_int64(); break;
      case sized(7):
        require(!has_graph, "the ONNX model is damaged: it has two main graphs");
        model.graph = parse_graph(in.get_message(), 0);
        has_graph = true;
        break;
      case sized(8): model.opsets.push_back(parse_opset(in.get_message())); break;
      case sized(14): model.metadata.push_back(parse_pair(in.get_message())); break;
      case sized(25): model.functions.push_back(parse_function(in.get_message())); break;
      default: in.skip();
    }
  }
  // A file that ends between two fields is still a whole message.
  require(has_graph, "the ONNX model is cut short: it has no graph");
  if (model.opsets.empty()) {
    require(ir_version < 3, "the ONNX model is cut short: it names no opset");
    model.opsets.push_back({"", 1});
  }
  return model;
}

}  // namespace

const AttributeProto* find_attribute(const std::vector<AttributeProto>& attributes,
                                     std::string_view name) {
  const auto found = std::partition_point(attributes.begin(), attributes.end(),
                                          [&](const AttributeProto& a) { return a.name < name; });
  return found != attributes.end() && found->name == name ? &*found : nullptr;
}

ModelProto parse_model(Bytes bytes) {
  try {
    return parse_model(Reader(as_text(bytes).data(), bytes.size()));
  } catch (const protozero::end_of_buffer_exception&) {
    fail("the ONNX model is cut short or damaged: a field runs past the end ({} bytes in all)",
         bytes.size());
  } catch (const protozero::exception& error) {
    fail("the ONNX model is damaged: it is not valid protobuf ({})", error.what());
  }
}

}  // namespace skiff::onnx
