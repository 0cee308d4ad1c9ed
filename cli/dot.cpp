#include "cli/dot.h"

#include <map>
#include <utility>

#include "cli/output.h"

namespace skiff::cli {
namespace {

std::string_view colour_of(std::string_view device) {
  constexpr std::pair<std::string_view, std::string_view> kColours[] = {
      {"cpu", "#a6cee3"}, {"opencl", "#b2df8a"}, {"reference", "#fdbf6f"}};
  for (const auto& [prefix, colour] : kColours) {
    if (device.starts_with(prefix)) return colour;
  }
  return "#dddddd";
}

/// Graphviz gives a meaning to backslashes and to entities such as "&lt;" inside quotes too.
std::string quoted_label(std::initializer_list<std::string_view> lines) {
  constexpr size_t kLongestLine = 1000;  // its scanner refuses strings past 16 KB
  std::string text;
  for (const std::string_view line : lines) {
    if (line.empty()) continue;
    if (!text.empty()) text += "\\n";
    for (const char character : visible(line.substr(0, kLongestLine))) {
      if (character == '"' || character == '\\') text += '\\';
      text += character;
      if (character == '&') text += "amp;";
    }
  }
  return '"' + text + '"';
}

class Drawing {
 public:
  /// Boxes are numbered, so that users' names appear only inside labels.
  int add_box(const std::string& label, std::string_view shape, std::string_view colour) {
    body_ += skiff::format("  n{} [label={}, shape={}, fillcolor=\"{}\"];\n", boxes_, label, shape,
                           colour);
    return boxes_++;
  }

  void produce(int box, const TensorInfo& value) { sources_[value.name] = {box, type_text(value)}; }

  /// Constants have no source, and are not drawn.
  void consume(int box, const std::string& value) {
    const auto found = sources_.find(value);
    if (found == sources_.end()) return;
    const auto& [source, type] = found->second;
    body_ += skiff::format("  n{} -> n{} [label={}];\n", source, box, quoted_label({type}));
  }

  std::string finish() const {
    return "digraph plan {\n  node [style=filled, fontname=sans];\n"
           "  edge [fontname=sans, fontsize=10];\n" +
           body_ + "}\n";
  }

 private:
  std::string body_;
  int boxes_ = 0;
  std::map<std::string, std::pair<int, std::string>> sources_;
};

}  // namespace

std::string to_dot(const std::vector<TensorInfo>& inputs, const PlanReport& plan) {
  Drawing drawing;
  for (const TensorInfo& input : inputs) {
    drawing.produce(drawing.add_box(quoted_label({input.name}), "ellipse", "white"), input);
  }
  for (const NodeReport& node : plan.nodes) {
    const int box = drawing.add_box(quoted_label({node.op, node.name, node.device, node.reason}),
                                    "box", colour_of(node.device));
    for (const std::string& input : node.inputs) drawing.consume(box, input);
    for (const TensorInfo& output : node.outputs) drawing.produce(box, output);
  }
  for (const TensorInfo& output : plan.outputs) {
    drawing.consume(drawing.add_box(quoted_label({output.name}), "ellipse", "white"), output.name);
  }
  return drawing.finish();
}

}  // namespace skiff::cli
