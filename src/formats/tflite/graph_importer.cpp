#include "formats/tflite/graph_importer.h"

#include "base/convert.h"
#include "builder/custom.h"
#include "formats/tflite/custom_options.h"
#include "formats/tflite/lower/families.h"
#include "formats/tflite/quantization.h"

namespace skiff::tflite {
namespace {

/// Adds those that they call, however deep. Initialisers go to their own set.
void add_called_subgraphs(const ModelDef& model, std::set<int64_t>& found,
                          std::set<int64_t>& initializers) {
  Ints waiting(found.begin(), found.end());
  while (!waiting.empty()) {
    const Subgraph& graph = model.subgraph(waiting.back());
    waiting.pop_back();
    for (const OperatorDef& op : graph.operators) {
      if (op.name == "CALL_ONCE") initializers.insert(op.options.number<int32_t>(0));
      for (const int64_t callee : called_subgraphs(op)) {
        if (found.insert(callee).second) waiting.push_back(callee);
      }
    }
  }
}

/// A layer goes by its first output, as operators have no names.
std::string layer_name(const Subgraph& graph, const OperatorDef& op) {
  if (op.outputs.empty()) return std::string(op.name);
  const std::string& name = graph.tensors[op.outputs[0]].name;
  return name.empty() ? skiff::format("{}_{}", op.name, op.outputs[0]) : name;
}

/// The operand whose elements a kCopies operator gives.
size_t copied_slot(const OperatorDef& op) { return op.name == "SPLIT" ? 1 : 0; }

bool has_same_levels(const TensorDef& a, const TensorDef& b) {
  return a.type == b.type && a.quantization == b.quantization;
}

/// Complex numbers pass only through copies, each part by itself.
Items lower_parts(const OperatorImporter& importer, Call call) {
  Items results = importer(call);
  const size_t slot = copied_slot(call.op);
  if (!importer.has(kCopies) || !call.item(slot).imaginary) return results;
  call.items[slot] = call.items[slot].with(call.items[slot].imaginary);
  const Items others = importer(call);
  for (size_t i = 0; i < results.size(); ++i) results[i].imaginary = others[i].var;
  return results;
}

/// A result as the file's tensor holds it.
Item settled(const OperatorImporter& importer, const Call& call, Item result,
             const TensorDef& tensor) {
  if (!result.resource.empty() || result.imaginary) return result;
  const auto changes_levels = [&](int64_t index) {
    return index >= 0 && !has_same_levels(call.graph.tensors[index], tensor);
  };
  if (importer.has(kJoins) && tensor.is_quantized() &&
      std::none_of(call.op.inputs.begin(), call.op.inputs.end(), changes_levels)) {
    return result;
  }
  if (importer.has(kCopies) && tensor.type != 0) {
    const TensorDef& source = call.input(copied_slot(call.op));
    if (has_same_levels(source, tensor) || source.quantization.scales.size() > 1) return result;
    result = result.with(to_levels(result.var, source));
  }
  // Scales for each channel go by the file's axes.
  if (tensor.quantization.scales.size() > 1) result = {result.in_file_order()};
  if (tensor.is_quantized() && is_float(result.var.dtype()))
    return result.with(round_to(result.var, tensor));
  require(result.var.dtype() == tensor.dtype(), "it gives {}, but tensor '{}' is {}",
          result.var.dtype(), tensor.name, tensor.dtype());
  return tensor.is_quantized() ? result.with(to_reals(result.var, tensor)) : result;
}

/// An operator of the application's own. It sees quantised tensors as the numbers they stand for.
Items lower_own(const Call& call) {
  Vars inputs;
  for (size_t slot = 0; slot < call.op.inputs.size(); ++slot) {
    inputs.push_back(call.has(slot) ? call[slot] : Var());
  }
  Items results;
  for (const Var result : add_custom(call.builder(), CustomOperatorScope::find(call.op.name),
                                     options_as_attributes(call.op.custom_options),
                                     std::move(inputs), call.op.outputs.size())) {
    results.push_back({result});
  }
  return results;
}

constexpr OperatorImporter kOwnImporter{"", lower_own};

}  // namespace

GraphImporter::GraphImporter(const ModelDef& parsed, int64_t entry, Budget& budget)
    : Context(parsed), constants_(budget) {
  const auto add = [&](const auto& families, bool is_custom) {
    for (const auto family : families) {
      for (const OperatorImporter& importer : family())
        importers_[{is_custom, importer.name}] = &importer;
    }
  };
  add(kBuiltinFamilies, false);
  add(kCustomFamilies, true);

  std::set<int64_t> used{entry};
  std::set<int64_t> initializers;
  add_called_subgraphs(model, used, initializers);
  std::set<int64_t> initializing = initializers;
  add_called_subgraphs(model, initializing, initializers);
  std::set<int64_t> all = used;
  all.insert(initializing.begin(), initializing.end());
  check_operators(all);
  for (const int64_t subgraph : initializers) run(subgraph, {});
  variables.find_state(model, used, initializing);
}

const OperatorImporter* GraphImporter::find_importer(const OperatorDef& op) const {
  if (op.is_custom && CustomOperatorScope::find(op.name)) return &kOwnImporter;
  const auto found = importers_.find({op.is_custom, op.name});
  return found != importers_.end() ? found->second : nullptr;
}

void GraphImporter::check_operators(const std::set<int64_t>& subgraphs) const {
  std::set<std::string_view> missing;
  for (const int64_t index : subgraphs) {
    for (const OperatorDef& op : model.subgraph(index).operators) {
      if (find_importer(op) == nullptr) missing.insert(op.name);
    }
  }
  if (missing.empty()) return;
  const auto has = [&](std::string_view prefix) {
    return std::any_of(missing.begin(), missing.end(),
                       [&](std::string_view name) { return name.starts_with(prefix); });
  };
  const char* advice =
      has("edgetpu-") ? "; open the model from before it was compiled for the Edge TPU"
      : has("Flex")
          ? "; those named Flex are TensorFlow's own, so convert the model without SELECT_TF_OPS"
          : "";
  unsupported("the model needs TFLite operators that Skiff lacks: {}{}{}",
              join(std::vector<std::string>(missing.begin(), missing.end()), ", "), advice,
              kCustomOperatorAdvice);
}

/// The tensors that reach a layer for images through operators that work in any order. Turning them
/// at once leaves nothing between, say, a PAD and its convolution.
std::vector<bool> GraphImporter::find_images(const Subgraph& graph) const {
  std::vector<bool> is_image(graph.tensors.size());
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    const OperatorImporter& importer = *find_importer(*op);
    const bool passes_on =
        importer.has(kAnyOrder) && std::any_of(op->outputs.begin(), op->outputs.end(),
                                               [&](int64_t index) { return is_image[index]; });
    if (!importer.has(kImages) && !passes_on) continue;
    for (const int64_t index : op->inputs) {
      if (index >= 0 && graph.tensors[index].shape.size() >= 4) is_image[index] = true;
    }
  }
  return is_image;
}

void GraphImporter::Frame::store(int64_t index, Item item) {
  if (is_image[index] && item.var && item.var.ranked() && !item.is_constant() && !item.imaginary) {
    item = as_image(item.in_order(channels_first(item.rank())));
  }
  items[index] = std::move(item);
}

/// BlockwiseQuantization: 0 the tensor of scales, 1 that of zero points or -1, 2 the size of a
/// block of the last axis, 3 a shape of blocks.
Var GraphImporter::dequantized_blocks(const Subgraph& graph, const TensorDef& tensor, Var levels) {
  const int64_t block = tensor.details.number<int32_t>(2);
  if (!tensor.details.numbers<Ints, int32_t>(3).empty()) {
    unsupported("tensor '{}' has blocks along several axes, which are not supported", tensor.name);
  }
  require(block > 0 && levels.size(-1) % block == 0, "tensor '{}' is {}, but has blocks of {}",
          tensor.name, levels.type(), block);
  const auto for_each_block = [&](int slot) {
    const int64_t index = tensor.details.number<int32_t>(slot);
    check_intact(index >= 0 && index < std::ssize(graph.tensors));
    return reshape(
        builder.constant(convert(constants_.read(graph.tensors[index]), DType::kFloat32)), {-1, 1});
  };
  Var blocks = reshape(cast(levels, DType::kFloat32), {-1, block});
  if (tensor.details.number<int32_t>(1) >= 0) blocks = blocks - for_each_block(1);
  return reshape(blocks * for_each_block(0), levels.type().shape);
}

Item GraphImporter::constant_item(const Subgraph& graph, const TensorDef& tensor) {
  constexpr uint8_t kBlockwise = 2;
  Item item{.var = builder.constant(constants_.read(tensor)),
            .transposes = std::make_shared<Item::Transposes>()};
  if (tensor.details_kind == kBlockwise) {
    item.var = dequantized_blocks(graph, tensor, item.var);
  } else if (tensor.is_quantized()) {
    item.levels = with_parameters(item.var, tensor);
    item.var = builder.add_multi(op::Dequantize{}, item.levels)[0];
  }
  return item;
}

Item GraphImporter::fetch(Frame& frame, int64_t index) {
  if (index < 0) return {};
  if (const auto found = frame.items.find(index); found != frame.items.end()) return found->second;
  const TensorDef& tensor = frame.graph.tensors[index];
  if (tensor.is_variable) return {variables.read(tensor)};
  require(!tensor.data.empty() || tensor.is_external || tensor.sparsity ||
              Shape(tensor.shape).elements() == 0,
          "tensor '{}' is read, but has no value", tensor.name);
  return frame.items[index] = constant_item(frame.graph, tensor);
}

void GraphImporter::lower(Frame& frame, const OperatorDef& op) {
  const OperatorImporter& importer = *find_importer(op);
  const bool takes_complex = importer.has(kCopies) || importer.has(kComplex);
  Call call{*this, frame.graph, op};
  for (const int64_t index : op.inputs) {
    if (call.items.emplace_back(fetch(frame, index)).imaginary && !takes_complex) {
      unsupported("it does not take complex numbers");
    }
  }
  const Items results = lower_parts(importer, call);
  require(results.size() == op.outputs.size(), "expected {} outputs, found {}", results.size(),
          op.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    frame.store(op.outputs[i], settled(importer, call, results[i], call.output(i)));
  }
}

Items GraphImporter::run(int64_t subgraph, const Items& arguments) {
  constexpr int64_t kOperandsOfANode = 8;
  const Subgraph& graph = model.subgraph(subgraph);
  require(arguments.size() == graph.inputs.size(), "subgraph {} takes {} inputs, but gets {}",
          subgraph, graph.inputs.size(), arguments.size());
  const auto count = [&](const auto& step) {
    operands_ += kOperandsOfANode / 2 + std::ssize(step.inputs) + std::ssize(step.outputs);
    check_node_count(operands_ / kOperandsOfANode);
  };
  count(graph);
  check_nesting(depth_++);
  if (!images_.contains(subgraph)) images_[subgraph] = find_images(graph);
  Frame frame{graph, images_[subgraph]};
  if (depth_ == 1) builder.set_name("input");
  for (size_t i = 0; i < arguments.size(); ++i) frame.store(graph.inputs[i], arguments[i]);
  for (const OperatorDef& op : graph.operators) {
    count(op);
    const std::string name = layer_name(graph, op);
    builder.set_name(name);
    try {
      lower(frame, op);
    } catch (const Error&) {
      rethrow_within(skiff::format("{} '{}'", op.name, name));
    }
  }
  if (--depth_ == 0) builder.set_name("output");
  Items results;
  for (const int64_t index : graph.outputs) results.push_back(fetch(frame, index));
  return results;
}

}  // namespace skiff::tflite
