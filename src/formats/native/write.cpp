// Writes a native file. The same network always gives the same bytes.
#include <cstring>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "base/hash.h"
#include "base/math.h"
#include "formats/native/layout.h"
#include "formats/native/narrow_weights.h"
#include "formats/native/native.h"
#include "formats/native/operators.h"
#include "ir/custom.h"

namespace skiff::native {
namespace {

/// Smaller weights save next to nothing, and are often the most sensitive, as in a first layer.
constexpr int64_t kLeastNarrowed = 1024;
constexpr int kKeepWide = -1;

/// A message under construction. Unlike the library's own calls, it also writes what is empty.
class Message {
 public:
  Message& number(uint32_t field, uint64_t value) {
    protozero::pbf_writer(bytes_).add_uint64(field, value);
    return *this;
  }
  Message& fixed(uint32_t field, uint64_t value) {
    protozero::pbf_writer(bytes_).add_fixed64(field, value);
    return *this;
  }
  Message& real(uint32_t field, double value) {
    return fixed(field, std::bit_cast<uint64_t>(value));
  }
  Message& text(uint32_t field, std::string_view value) {
    protozero::pbf_writer(bytes_).add_bytes(field, value.data(), value.size());
    return *this;
  }
  Message& message(uint32_t field, const Message& value) { return text(field, value.bytes_); }
  Message& integers(uint32_t field, std::span<const int64_t> values) {
    std::string packed;
    for (const int64_t value : values) {
      protozero::add_varint_to_buffer(&packed, protozero::encode_zigzag64(value));
    }
    return text(field, packed);
  }

  Message& integers(uint32_t field, const Shape& values) {
    return integers(field, std::span(values.begin(), values.end()));
  }

  Bytes bytes() const { return as_bytes(bytes_); }

 private:
  std::string bytes_;
};

Message type_message(const Type& type) {
  Message port;
  port.text(PortField::kDType, to_string(type.dtype));
  if (type.ranked) port.integers(PortField::kShape, type.shape);
  return port;
}

Message port_message(const TensorInfo& port) {
  return type_message({port.dtype, port.shape.value_or(Shape()), port.shape.has_value()})
      .text(PortField::kName, port.name);
}

Message expression_message(const Expr& expr) {
  Message expression;
  for (const Term& term : expr.terms) {
    Message stored;
    stored.text(TermField::kFunction, info(term.fn).name);
    stored.text(TermField::kDType, to_string(term.dtype));
    if (term.fn == Fn::kConstant) {
      stored.real(TermField::kValue, term.value);
    } else {
      const Shape arguments{term.args[0], term.args[1], term.args[2]};
      stored.integers(TermField::kArguments, arguments.slice(0, std::max(info(term.fn).arity, 1)));
    }
    expression.message(ExpressionField::kTerm, stored);
  }
  return expression;
}

/// The axis of output channels, if the operand is a layer's weights.
int channel_axis(const Node& node, size_t slot, int rank) {
  if (node.is<op::Rnn>()) return slot == 1 || slot == 2 ? 1 : kKeepWide;
  if (slot != 1) return kKeepWide;
  if (node.is<op::Conv>()) return 0;
  if (node.is<op::ConvTranspose>()) return 1;
  return node.is<op::MatMul>() && rank >= 2 ? rank - 1 : kKeepWide;
}

/// The constants of all graphs, each once.
class TensorTable {
 public:
  /// `axis` is along which this use lets the tensor be narrowed. All its uses must agree.
  int64_t add(const Tensor& tensor, int axis) {
    const auto [first, last] = by_address_.equal_range(tensor.data());
    for (auto found = first; found != last; ++found) {
      Entry& entry = entries_[found->second];
      if (Type::of(entry.tensor) != Type::of(tensor)) continue;
      if (entry.axis != axis) entry.axis = kKeepWide;
      return found->second;
    }
    entries_.push_back({tensor, axis});
    return by_address_.emplace(tensor.data(), std::ssize(entries_) - 1)->second;
  }

  /// Lists the tensors in `index`, and returns their bytes.
  std::vector<std::byte> write(Message& index, std::optional<DType> narrow_type) const {
    std::vector<std::byte> data;
    for (const auto& [tensor, axis] : entries_) {
      const size_t offset = round_up(std::ssize(data), kTensorAlignment);
      data.resize(offset);
      std::optional<NarrowWeights> narrow;
      if (narrow_type && axis != kKeepWide && tensor.dtype() == DType::kFloat32 &&
          tensor.elements() >= kLeastNarrowed) {
        narrow = narrow_weights(tensor, axis, *narrow_type);
      }
      const Tensor& elements = narrow ? narrow->elements : tensor;
      if (narrow) append(data, narrow->scales);
      append(data, elements);
      Message stored = type_message(Type::of(elements));
      stored.number(TensorField::kOffset, offset);
      stored.fixed(TensorField::kChecksum, checksum(Bytes(data).subspan(offset)));
      if (narrow) stored.number(TensorField::kScaleAxis, axis);
      index.message(IndexField::kTensor, stored);
    }
    return data;
  }

 private:
  struct Entry {
    Tensor tensor;
    int axis;
  };

  static void append(std::vector<std::byte>& data, const Tensor& tensor) {
    const auto* first = static_cast<const std::byte*>(tensor.data());
    data.insert(data.end(), first, first + tensor.bytes());
  }

  std::vector<Entry> entries_;
  std::multimap<const void*, int64_t> by_address_;
};

Message custom_message(const CustomNode& node, TensorTable& tensors) {
  Message stored;
  stored.text(CustomField::kOperator, node.definition->name);
  for (const DType dtype : node.input_types) {
    stored.message(CustomField::kInput, type_message(Type::unranked(dtype)));
  }
  for (const Type& type : node.output_types) {
    stored.message(CustomField::kOutput, type_message(type));
  }
  for (const auto& [name, value] : node.attributes.values) {
    Message setting = Message().text(SettingField::kName, name);
    if (const auto* tensor = std::get_if<Tensor>(&value)) {
      setting.number(SettingField::kTensor, tensors.add(*tensor, kKeepWide));
    } else {
      const bool is_single = std::holds_alternative<std::string>(value);
      for (const std::string& text : node.attributes.texts(name)) {
        setting.text(is_single ? SettingField::kText : SettingField::kTexts, text);
      }
    }
    stored.message(CustomField::kSetting, setting);
  }
  return stored;
}

struct GraphWriter {
  const std::vector<std::string>& fp32_layers;
  TensorTable tensors;

  Message write(const Graph& graph);
  /// Gives each constant that is read its number, and returns their places in the table.
  std::vector<int64_t> number_constants(const Graph& graph, std::vector<int64_t>& numbers);
};

class AttributeWriter final : public Attributes {
 public:
  AttributeWriter(Message& node, GraphWriter& graphs) : node_(node), graphs_(graphs) {}

  void list(const char* name, Shape& value) override {
    add(named(name).integers(AttributeField::kIntegers, value));
  }
  void integer(const char* name, int64_t& value) override {
    add(named(name).integers(AttributeField::kIntegers, Shape{value}));
  }
  void real(const char* name, float& value) override {
    add(named(name).real(AttributeField::kReal, value));
  }
  void dtype(const char* name, DType& value) override {
    add(named(name).text(AttributeField::kText, to_string(value)));
  }
  void expressions(const char* name, std::vector<Expr>& value) override {
    Message attribute = named(name);
    for (const Expr& expr : value) {
      attribute.message(AttributeField::kExpression, expression_message(expr));
    }
    add(attribute);
  }
  void graph(const char* name, std::shared_ptr<const Graph>& value) override {
    add(named(name).message(AttributeField::kGraph, graphs_.write(*value)));
  }
  void custom(const char* name, std::shared_ptr<const CustomNode>& value) override {
    add(named(name).message(AttributeField::kCustom, custom_message(*value, graphs_.tensors)));
  }

 private:
  void enumerator(const char* name, uint8_t& value, Choices choices) override {
    for (const Choice& choice : choices) {
      if (choice.value == value) return add(named(name).text(AttributeField::kText, choice.name));
    }
    unsupported("this {} cannot be stored", name);
  }

  static Message named(const char* name) { return Message().text(AttributeField::kName, name); }
  void add(const Message& attribute) { node_.message(NodeField::kAttribute, attribute); }

  Message& node_;
  GraphWriter& graphs_;
};

std::vector<int64_t> GraphWriter::number_constants(const Graph& graph,
                                                   std::vector<int64_t>& numbers) {
  std::vector<int64_t> places;
  const auto use = [&](ValueId id, int axis) {
    const int64_t place = tensors.add(graph.constant(id), axis);
    if (numbers[id] != kNone) return;
    numbers[id] = std::ssize(graph.inputs) + std::ssize(places);
    places.push_back(place);
  };
  for (const Node& node : graph.nodes) {
    const bool stays_wide = std::binary_search(fp32_layers.begin(), fp32_layers.end(), node.name);
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      const ValueId id = node.inputs[slot];
      if (!graph.is_constant(id)) continue;
      use(id, stays_wide ? kKeepWide : channel_axis(node, slot, graph.shape(id).rank()));
    }
  }
  for (const ValueId id : graph.outputs) {
    if (graph.is_constant(id)) use(id, kKeepWide);
  }
  return places;
}

/// Values are numbered in the order in which they appear: inputs, constants, nodes' outputs.
Message GraphWriter::write(const Graph& graph) {
  Message stored;
  std::vector<int64_t> numbers(graph.values.size(), kNone);
  const auto numbers_of = [&](const std::vector<ValueId>& ids) {
    std::vector<int64_t> list;
    list.reserve(ids.size());
    for (const ValueId id : ids) list.push_back(id == kNone ? kNone : numbers[id]);
    return list;
  };
  int64_t next = 0;
  for (const ValueId id : graph.inputs) {
    numbers[id] = next++;
    stored.message(GraphField::kInput, type_message(graph.type(id)));
  }
  const std::vector<int64_t> constants = number_constants(graph, numbers);
  stored.integers(GraphField::kConstants, constants);
  next += std::ssize(constants);
  for (const Node& node : graph.nodes) {
    const StoredOperator& row = stored_operator(node.op);
    Message message;
    message.text(NodeField::kOperator, row.name).text(NodeField::kName, node.name);
    message.integers(NodeField::kInputs, numbers_of(node.inputs));
    message.number(NodeField::kOutputCount, node.outputs.size());
    AttributeWriter attributes(message, *this);
    Op op = node.op;
    row.exchange(op, attributes);
    stored.message(GraphField::kNode, message);
    for (const ValueId id : node.outputs) numbers[id] = next++;
  }
  return stored.integers(GraphField::kOutputs, numbers_of(graph.outputs));
}

}  // namespace

std::vector<std::byte> write(const Network& network, std::optional<DType> narrow_type) {
  Message index;
  GraphWriter graphs{network.fp32_layers};
  index.message(IndexField::kGraph, graphs.write(network.graph));
  std::vector<std::byte> file = graphs.tensors.write(index, narrow_type);
  for (const TensorInfo& port : network.inputs) {
    index.message(IndexField::kInput, port_message(port));
  }
  for (const TensorInfo& port : network.outputs) {
    index.message(IndexField::kOutput, port_message(port));
  }
  for (const auto& [key, value] : network.metadata) {
    index.message(IndexField::kMetadata,
                  Message().text(PairField::kKey, key).text(PairField::kValue, value));
  }
  for (const std::string& layer : network.packed_layers) index.text(IndexField::kLayer, layer);
  for (const std::string& layer : network.fp32_layers) index.text(IndexField::kFp32Layer, layer);

  const Bytes bytes = index.bytes();
  const auto used = static_cast<int64_t>(sizeof(Header) + bytes.size());
  file.insert(file.begin(), round_up(used, kTensorAlignment), std::byte{0});
  const Header header{
      .file_bytes = file.size(), .index_bytes = bytes.size(), .index_checksum = checksum(bytes)};
  std::memcpy(file.data(), &header, sizeof header);
  std::memcpy(file.data() + sizeof header, bytes.data(), bytes.size());
  return file;
}

}  // namespace skiff::native
