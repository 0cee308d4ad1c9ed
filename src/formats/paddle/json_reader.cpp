// Reads Paddle 3's JSON programs, and respells them as the older programs were.
//
// The file is in single-assignment form, with numbered values. Value 7 becomes the variable "%7".
// A list of tensors is only a list of such names, and the result of an in-place operator is its
// operand's variable written again. `if` and `while` pass their values through assignments.
// Versions 2 to 4 only widened the types of attributes, so all are read alike.
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "formats/paddle/json_signatures.h"
#include "formats/paddle/name_list.h"
#include "formats/paddle/readers.h"
#include "ir/custom.h"

namespace skiff::paddle {
namespace {

using Json = nlohmann::json;

constexpr int64_t kVersionOfPaddle30 = 1;
constexpr int64_t kNewestVersion = 4;
/// A list may be made of lists, so a small file could otherwise unfold to any size.
constexpr size_t kMaxExpansion = 16;

struct ElementType {
  std::string_view in_type;
  std::string_view in_attribute;
  int64_t code;
};

constexpr ElementType kElementTypes[] = {
    {"0.t_bool", "bool", 0},      {"0.t_i16", "int16", 1},   {"0.t_i32", "int32", 2},
    {"0.t_i64", "int64", 3},      {"0.t_f16", "float16", 4}, {"0.t_f32", "float32", 5},
    {"0.t_f64", "float64", 6},    {"0.t_ui8", "uint8", 20},  {"0.t_i8", "int8", 21},
    {"0.t_bf16", "bfloat16", 22},
};

/// The VarType code for either spelling of a type; one that dtype_of_code refuses if it is unknown.
int64_t code_of(std::string_view name) {
  constexpr int64_t kComplex = 23;
  if (name.starts_with("Undefined")) return -1;  // "the same as the operand's"
  for (const ElementType& type : kElementTypes) {
    if (name == type.in_type || name == type.in_attribute) return type.code;
  }
  return kComplex;
}

const std::string& text(const Json& json) { return json.get_ref<const std::string&>(); }
const std::string& tag(const Json& json) { return text(json.at("#")); }

int64_t integer(const Json& json) {
  require(json.is_number_integer(), "the program is damaged: expected an integer, found a {}",
          json.type_name());
  return json.get<int64_t>();
}

/// Iterating over anything else would not fail, but visit the wrong things.
const Json::array_t& items(const Json& json) { return json.get_ref<const Json::array_t&>(); }

Variable read_type(const Json& type) {
  Variable variable{.is_array = tag(type) == "1.t_dtensor_array"};
  if (!variable.is_array && tag(type) != "0.t_dtensor") return variable;
  const Json& data = type.at("D");
  variable.dtype = dtype_of_code(code_of(tag(data.at(0))));
  for (const Json& size : items(data.at(1))) {
    variable.shape.push_back(std::max(integer(size), kFree));
  }
  return variable;
}

struct AttributeValues {
  Floats numbers;
  Ints exact;  // as long as `numbers` if all of them are integers
  Strings strings;

  void add(const Json& value) {
    if (value.is_string()) {
      strings.push_back(text(value));
    } else if (value.is_number_float()) {
      numbers.push_back(value.get<double>());
    } else if (value.is_number() || value.is_boolean()) {
      add_integer(value.is_boolean() ? value.get<bool>() : integer(value));
    } else {
      strings.emplace_back(kUnreadable);
    }
  }

  void add_integer(int64_t value) {
    exact.push_back(value);
    numbers.push_back(static_cast<double>(value));
  }

  void add_tagged(const Json& attribute) {
    constexpr double kEndless = std::numeric_limits<double>::infinity();
    if (attribute.contains("VD")) {
      const std::string& word = text(attribute.at("VD"));
      const double infinity = word.starts_with('-') ? -kEndless : kEndless;
      numbers.push_back(word == "NaN" ? std::numeric_limits<double>::quiet_NaN() : infinity);
    } else if (tag(attribute) == "1.a_dtype") {
      add_integer(code_of(text(attribute.at("D"))));
    } else if (tag(attribute) == "1.a_scalar") {
      add(attribute.at("D").at(1));
    } else if (tag(attribute) == "1.a_intarray") {
      for (const Json& value : items(attribute.at("D"))) add(value);
    } else if (attribute.contains("D")) {
      add(attribute.at("D"));
    } else {
      strings.emplace_back(kUnreadable);
    }
  }
};

Attribute read_attribute(const Json& attribute) {
  AttributeValues values;
  if (tag(attribute) == "0.a_array") {
    for (const Json& item : items(attribute.at("D"))) values.add_tagged(item);
  } else {
    values.add_tagged(attribute);
  }
  if (!values.strings.empty()) return std::move(values.strings);
  if (values.exact.size() < values.numbers.size()) return std::move(values.numbers);
  return std::move(values.exact);
}

ByName<Attribute> read_attributes(const Json& op, std::string_view renames = "") {
  ByName<Attribute> attributes;
  for (const Json& entry : items(op.at("A"))) {
    std::string_view name = text(entry.at("N"));
    for (std::string_view pairs = renames; !pairs.empty();) {
      const std::string_view from = next_word(pairs);
      const std::string_view to = next_word(pairs);
      if (from == text(entry.at("N"))) name = to;
    }
    attributes[std::string(name)] = read_attribute(entry.at("AT"));
  }
  return attributes;
}

/// The operand that an operator's first result overwrites, if there is one.
std::optional<size_t> overwritten_operand(std::string_view name) {
  if (name == "assign_out_" || name == "where_") return 1;
  if (name == "array_pop") return 0;
  // These are in place only for their statistics, scales or random state.
  const bool keeps_state = name.ends_with("batch_norm_") || name == "rnn_" ||
                           name.find("quantize") != std::string_view::npos ||
                           name.starts_with("moving_average");
  return name.ends_with('_') && !keeps_state ? std::optional<size_t>(0) : std::nullopt;
}

class JsonReader {
 public:
  explicit JsonReader(size_t file_bytes) : budget_(kMaxExpansion * file_bytes) {}

  ProgramDesc read(const Json& root) {
    const int64_t version = integer(root.at("base_code").at("version"));
    if (version > kNewestVersion) {
      unsupported(
          "the program has version {} of Paddle's JSON format, and Skiff reads up to {}; "
          "update Skiff, or export with Paddle 3.3",
          version, kNewestVersion);
    }
    if (version <= kVersionOfPaddle30) program_.version = release(3, 0);
    program_.blocks.emplace_back();
    read_operators(block_of(root.at("program"), 0));
    // paddle.jit.save once marked a model's outputs only in this way.
    if (!has_fetch_) {
      for (Operator& output : shadow_outputs_) emit(std::move(output));
    }
    return std::move(program_);
  }

 private:
  static const Json& block_of(const Json& op, size_t region) {
    const Json::array_t& blocks = items(op.at("regions").at(region).at("blocks"));
    require(blocks.size() == 1, "the program is damaged: a region has {} blocks", blocks.size());
    return blocks[0];
  }

  void emit(Operator op) { program_.blocks[block_].operators.push_back(std::move(op)); }

  void emit_assignment(const Strings& to, Strings from) {
    require(to.size() == from.size(), "the program is damaged: a block passes {} values for {}",
            from.size(), to.size());
    emit({"assign", {{"X", std::move(from)}}, {{"Out", to}}});
  }

  const std::string& declare(const std::string& name, const Variable& variable) {
    return program_.blocks[block_].variables.insert_or_assign(name, variable).first->first;
  }

  /// Declares the variables of one result, which may be a list.
  const Strings& define(const Json& result) {
    const int64_t id = integer(result.at("%"));
    const Json& type = result.at("TT");
    Strings names;
    if (tag(type) == "0.t_vec") {
      for (const Json& item : items(type.at("D"))) {
        names.push_back(declare(skiff::format("%{}.{}", id, names.size()), read_type(item)));
      }
    } else if (id != 0) {
      names.push_back(declare(skiff::format("%{}", id), read_type(type)));
    }
    return names_[id] = std::move(names);
  }

  Strings define_all(const Json& op) {
    Strings all;
    for (const Json& result : items(op.at("O"))) {
      for (const std::string& name : define(result)) all.push_back(name);
    }
    return all;
  }

  const Strings& names_of(const Json& operand) {
    const auto found = names_.find(integer(operand.at("%")));
    require(found != names_.end(), "the program is damaged: value {} is used before it is made",
            integer(operand.at("%")));
    for (const std::string& name : found->second) {
      const size_t cost = sizeof(std::string) + name.size();
      require(cost <= budget_, "the program is damaged: its lists unfold far beyond its size");
      budget_ -= cost;
    }
    return found->second;
  }

  Strings all_operands(const Json& op) {
    Strings all;
    for (const Json& operand : items(op.at("I"))) {
      for (const std::string& name : names_of(operand)) all.push_back(name);
    }
    return all;
  }

  void alias(const Json& result, Strings names) {
    names_[integer(result.at("%"))] = std::move(names);
  }

  void read_parameter(const Json& op) {
    Variable variable = read_type(op.at("O").at("TT"));
    // The first flag says whether it is stored. A recurrent layer's dropout state is not.
    variable.parameter = !op.contains("OA") || integer(op.at("OA").at(0)) != 0;
    const std::string& name = text(op.at("A").at(3));
    program_.blocks[0].variables[name] = variable;
    alias(op.at("O"), {name});
  }

  void read_input(const Json& op) {
    Operator feed{"feed", {}, {{"Out", define_all(op)}}, read_attributes(op)};
    feed.attributes.emplace("col", Ints{inputs_++});
    emit(std::move(feed));
  }

  void read_output(const Json& op, bool is_fetch) {
    Operator fetch{"fetch", {{"X", all_operands(op)}}, {}, read_attributes(op, "output_name name")};
    if (!is_fetch) return shadow_outputs_.push_back(std::move(fetch));
    has_fetch_ = true;
    emit(std::move(fetch));
  }

  void read_split(const Json& op) {
    const Strings names = all_operands(op);
    const Json::array_t& results = items(op.at("O"));
    require(names.size() == results.size(), "the program is damaged: a list is split unevenly");
    for (size_t i = 0; i < names.size(); ++i) alias(results[i], {names[i]});
  }

  void read_list_item(const Json& op) {
    const Strings names = all_operands(op);
    const auto index = static_cast<size_t>(integer(op.at("A").at(0).at("AT").at("D")));
    require(index < names.size(), "the program is damaged: a list has no item {}", index);
    alias(op.at("O").at(0), {names[index]});
  }

  /// Reads a block whose yield assigns to `results`, and returns its number.
  int64_t read_nested(const Json& block, const Strings& results) {
    check_nesting(++depth_);
    const size_t parent = std::exchange(block_, program_.blocks.size());
    program_.blocks.emplace_back();
    const Strings yielded = read_operators(block);
    emit_assignment(results, yielded);
    --depth_;
    return static_cast<int64_t>(std::exchange(block_, parent));
  }

  void read_if(const Json& op) {
    const Strings results = define_all(op);
    Operator branch{"if", {{"Cond", all_operands(op)}}};
    branch.attributes["sub_block"] = Ints{read_nested(block_of(op, 0), results)};
    if (!items(op.at("regions").at(1).at("blocks")).empty()) {
      branch.attributes["else_block"] = Ints{read_nested(block_of(op, 1), results)};
    }
    emit(std::move(branch));
  }

  /// The loop's results double as the variables that it carries.
  void read_while(const Json& op) {
    Strings state = define_all(op);
    const Json& body = block_of(op, 0);
    const Json::array_t& arguments = items(body.at("args"));
    require(arguments.size() == state.size(), "the program is damaged: a loop's values differ");
    for (size_t i = 0; i < state.size(); ++i) names_[integer(arguments[i].at("#"))] = {state[i]};
    const std::string condition = declare(skiff::format("%while{}", loops_++), {DType::kBool});
    state.insert(state.begin(), condition);
    emit_assignment(state, all_operands(op));
    const int64_t block = read_nested(body, state);
    emit({"while", {{"Condition", {condition}}}, {}, {{"sub_block", Ints{block}}}});
  }

  void read_ordinary(const Json& op, std::string_view name) {
    const std::optional<size_t> overwritten = overwritten_operand(name);
    if (name.ends_with('_')) name.remove_suffix(1);
    const Signature signature = signature_of(name);
    Operator result{std::string(signature.type.empty() ? name : signature.type)};
    result.attributes = read_attributes(op, signature.attributes);

    std::string_view slots = signature.inputs;
    for (const Json& operand : items(op.at("I"))) {
      const std::string_view slot = next_word(slots);
      Strings& names = result.inputs[std::string(slot)];
      for (const std::string& given : names_of(operand)) names.push_back(given);
    }
    // An operand that the table does not know must not be ignored. This type is never lowered.
    if (result.inputs.contains("")) result.type = skiff::format("{} (Paddle 3)", name);
    slots = signature.outputs;
    for (const Json& output : items(op.at("O"))) {
      if (overwritten && result.outputs.empty()) {
        alias(output, names_of(op.at("I").at(*overwritten)));
      } else {
        define(output);
      }
      const std::string_view slot = next_word(slots);
      const std::string position = skiff::format("{}", result.outputs.size());
      result.outputs[slot.empty() ? position : std::string(slot)] = names_of(output);
    }
    emit(std::move(result));
  }

  /// Its operands and results keep their order, in one slot each.
  void read_custom(const Json& op, std::string_view type) {
    Strings operands;
    for (const Json& operand : items(op.at("I"))) {
      const Strings& names = names_of(operand);
      if (names.empty()) operands.emplace_back();
      operands.insert(operands.end(), names.begin(), names.end());
    }
    Operator result{std::string(type), {}, {{"Out", define_all(op)}}, read_attributes(op)};
    if (!operands.empty()) result.inputs["X"] = std::move(operands);
    emit(std::move(result));
  }

  /// Returns what the block yields.
  Strings read_operators(const Json& block) {
    for (const Json& op : items(block.at("ops"))) {
      const std::string_view name = tag(op);
      if (name == "2.yield") return all_operands(op);
      if (name == "p") {
        read_parameter(op);
      } else if (name == "1.data" || name == "1.feed") {
        read_input(op);
      } else if (name == "1.fetch" || name == "0.shadow_output") {
        read_output(op, name == "1.fetch");
      } else if (name == "0.combine") {
        alias(op.at("O").at(0), all_operands(op));
      } else if (name == "0.split") {
        read_split(op);
      } else if (name == "0.slice") {
        read_list_item(op);
      } else if (name == "1.if") {
        read_if(op);
      } else if (name == "1.while") {
        read_while(op);
      } else if (const auto own = CustomOperatorScope::find(name.substr(name.find('.') + 1))) {
        read_custom(op, own->name);  // which is without the number of its dialect
      } else {
        read_ordinary(op, name.starts_with("1.") ? name.substr(2) : name);
      }
    }
    return {};
  }

  ProgramDesc program_{.format = "paddle-json", .has_scalars = true};
  std::map<int64_t, Strings> names_{{0, {}}};  // value 0 is an absent operand
  std::vector<Operator> shadow_outputs_;
  size_t budget_;  // the bytes that copies of names may still take
  size_t block_ = 0;
  int depth_ = 0;
  int64_t inputs_ = 0;
  int64_t loops_ = 0;
  bool has_fetch_ = false;
};

}  // namespace

bool is_json_program(Bytes bytes) {
  const std::string_view head = as_text(bytes).substr(0, 256);
  const size_t first = head.find_first_not_of("\xEF\xBB\xBF \t\r\n");
  return first != std::string_view::npos && head[first] == '{' &&
         (head.find("\"base_code\"") != std::string_view::npos ||
          head.find("\"regions\"") != std::string_view::npos);
}

ProgramDesc read_json(Bytes bytes) try {
  const std::string_view source = as_text(bytes);
  return JsonReader(bytes.size()).read(Json::parse(source.data(), source.data() + source.size()));
} catch (const Json::exception& error) {
  // The parser quotes the last token, which can be most of the file.
  fail("the Paddle program is truncated or damaged ({:.200}); copy or export it again",
       error.what());
}

}  // namespace skiff::paddle
