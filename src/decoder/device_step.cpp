#include "decoder/device_step.h"

#include <bit>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "decoder/fuse_step.h"
#include "decoder/kv_cache.h"
#include "decoder/rotations.h"
#include "passes/specialize.h"
#include "reference/evaluate.h"
#include "runtime/backends.h"
#include "runtime/model_state.h"
#include "runtime/precision/precision_plan.h"

namespace skiff::decoding {
namespace {

constexpr int64_t kLeastCapacity = 256;
/// More than the steps of all prompts need, unless they ask for all their logits.
constexpr size_t kMostPrograms = 32;

/// A token is as slow as its weights are large, so fp16 would gain too little to be worth checking.
Options in_fp32_by_default(Options options) {
  if (options.precision != "fp16") options.precision = "fp32";
  return options;
}

/// Whether nothing but attention, as its keys or values, looks at the elements of an input.
bool is_only_attended_to(const Graph& graph, ValueId input) {
  return std::all_of(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) {
    auto reads = std::count(node.inputs.begin(), node.inputs.end(), input);
    if (node.is<op::Attention>()) {
      reads -=
          std::count(&node.inputs[op::Attention::kKeys], &node.inputs[op::Attention::kBias], input);
    }
    return reads == 0 || node.is<op::ShapeOf>();
  });
}

bool suits_device_cache(const Type& type) {
  return type.dtype == DType::kFloat32 && type.shape.rank() == 4 && may_equal(type.shape[0], 1);
}

/// The same mask, with a column for each row of the cache.
Tensor with_columns(const Tensor& mask, int64_t columns) {
  Shape shape = mask.shape();
  const int64_t given = std::exchange(shape[shape.rank() - 1], columns);
  Tensor result(DType::kFloat32, shape);
  const float* from = mask.values<float>().data();
  const std::span<float> all = result.values<float>();
  for (auto row = all.begin(); row != all.end(); row += columns, from += given) {
    const auto rest = std::copy_n(from, std::min(given, columns), row);
    std::fill(rest, row + columns, given == 1 ? *from : -INFINITY);
  }
  return result;
}

std::vector<Type> types_of(std::span<const Tensor> tensors) {
  std::vector<Type> types;
  types.reserve(tensors.size());
  for (const Tensor& tensor : tensors) types.push_back(Type::of(tensor));
  return types;
}

std::string why_not_specialized(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (node.has(slot) && info(node.op).is_shape_operand(slot) &&
          !graph.is_constant(node.inputs[slot])) {
        return skiff::format("the size of {} follows the context", describe(node));
      }
    }
  }
  return {};
}

bool is_on_device(const Tensor& tensor) { return tensor.opencl_buffer() != nullptr; }

}  // namespace

void DeviceStep::Deleter::operator()(DeviceStep* step) const {
  if (!step->fork_watch_.has_forked()) delete step;
}

DeviceStep::DeviceStep(const StepGraph& step, Options options, int64_t max_length)
    : step_(step),
      graph_(step.model.state().network.graph),
      options_(in_fp32_by_default(std::move(options))),
      max_length_(max_length),
      refusal_(step.in_place ? why_not_split(graph_, step.roles)
                             : "its attention is not spelt in a way that Skiff knows") {
  const Model::State& model = step.model.state();
  const BackendContext context{.options = options_,
                               .weights = model.packed_weights,
                               .cancelled = cancelled_,
                               .fixed_shapes = false,
                               .fp32_layers = planned_fp32_layers(model, options_.precision_plan)};
  backend_ = std::move(open_devices(options_.device, context)[0].backend);
  for (size_t i = 0; i < step.roles.size(); ++i) {
    const ValueId id = graph_.inputs[i];
    const bool suits = suits_device_cache(graph_.type(id));
    if (step.roles[i] == Role::kCache && !suits) refusal_ = "its cache does not hold floats";
    if (step.roles[i] == Role::kCache ||
        (step.roles[i] == Role::kCrossCache && suits && is_only_attended_to(graph_, id))) {
      residents_.push_back({i});
    }
  }
}

Tensor DeviceStep::run(std::vector<Tensor> inputs, const StepSizes& sizes) {
  if (!refusal_.empty()) return {};
  require(!fork_watch_.has_forked(),
          "the decoder's cache is on {}, which a forked process cannot use", options_.device);
  const Network& network = step_.model.state().network;
  if (network.check_weights) network.check_weights();
  place_caches(inputs, sizes);
  Program& program = program_for(inputs);
  std::vector<Tensor> operands = operands_of(program, inputs);
  if (program.plan && program.operand_types != types_of(operands)) {
    // Some size follows the context after all, and those that were folded may be stale.
    program.plan.reset();
    program.split = split_step(graph_, step_.roles, inputs);
    operands = operands_of(program, inputs);
  }
  if (const std::string cause = program.plan ? "" : make_plan(program, operands); !cause.empty()) {
    require(!has_run_, "{} cannot run this step: {}", backend_->device(), cause);
    refusal_ = cause;
    programs_.clear();
    residents_.clear();
    return {};
  }
  std::erase_if(operands, is_on_device);
  Tensor logits(program.logits.dtype, program.logits.shape);
  program.plan->run(operands, {&logits, 1}, nullptr);
  require(!cancelled_, "the run was cancelled");
  has_run_ = true;
  return logits;
}

void DeviceStep::place_caches(std::span<Tensor> inputs, const StepSizes& sizes) {
  const int64_t length = sizes.past + sizes.tokens;
  const auto doubled = static_cast<int64_t>(std::bit_ceil<uint64_t>(length));
  const int64_t rows = length <= capacity_ ? capacity_
                                           : std::min(std::max(doubled, kLeastCapacity),
                                                      max_length_ > 0 ? max_length_ : INT64_MAX);
  for (Resident& resident : residents_) {
    Tensor& input = inputs[resident.input];
    const bool grows = step_.roles[resident.input] == Role::kCache;
    require(grows || input, "the model's first step gave no '{}'",
            step_.model.inputs()[resident.input].name);
    const bool is_new = input && input.data() != resident.source.data();
    const Tensor& kept = is_new ? input : resident.cache.tensor;
    if (is_new || !kept || (grows && kept.shape()[2] < rows)) {
      Type type = grows ? graph_.type(graph_.inputs[resident.input]) : Type::of(input);
      if (grows) type.shape[2] = rows;
      const int64_t count = grows ? sizes.past : type.shape[2];
      require(count == 0 || holds_rows(kept, type, count),
              "the model's cache of {} does not hold its {} tokens", type, count);
      programs_.clear();  // they point to the memory that is replaced
      resident.cache = backend_->make_cache(type, kept, count);
      resident.source = input;
    }
    input = resident.cache.tensor;
  }
  capacity_ = rows;
}

DeviceStep::Program& DeviceStep::program_for(std::span<const Tensor> inputs) {
  std::vector<Type> key = types_of(inputs);
  for (size_t i = 0; i < key.size(); ++i) {
    if (step_.roles[i] == Role::kMask) key[i] = {};
  }
  for (Program& program : programs_) {
    if (program.key == key) return program;
  }
  if (programs_.size() == kMostPrograms) programs_.clear();
  step_.model.state().packed_weights.sweep();
  return programs_.emplace_back(Program{std::move(key), split_step(graph_, step_.roles, inputs)});
}

std::vector<Tensor> DeviceStep::operands_of(const Program& program,
                                            std::span<const Tensor> inputs) const {
  std::vector<Tensor> operands = reference::evaluate(program.split.host, inputs);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (program.split.is_mask[i] && operands[i].shape().rank() > 0) {
      operands[i] = with_columns(operands[i], capacity_);
    }
  }
  return operands;
}

std::string DeviceStep::make_plan(Program& program, std::span<const Tensor> operands) {
  if (std::string cause = why_not_specialized(program.split.device); !cause.empty()) return cause;
  program.operand_types = types_of(operands);
  std::vector<Value> values;
  values.reserve(operands.size());
  for (const Type& type : program.operand_types) values.push_back({type});
  Graph graph = specialize(program.split.device, values, false);
  make_rotations_maps(graph);
  // Only now, as a pass would try to read them.
  for (size_t i = 0; i < operands.size(); ++i) {
    if (is_on_device(operands[i])) graph.values[graph.inputs[i]].constant = operands[i];
  }
  std::erase_if(graph.inputs, [&](ValueId id) { return graph.is_constant(id); });

  if (Uses(graph).producer[graph.outputs[0]] < 0) return "it does not compute its logits";
  for (const Node& node : graph.nodes) {
    const Support support = backend_->supports(graph, node);
    if (!support) return skiff::format("{} ({})", describe(node), support.refusal);
  }
  fuse_step(graph, *backend_);
  program.logits = graph.type(graph.outputs[0]);
  program.plan = backend_->plan(graph);
  return {};
}

std::vector<std::string> DeviceStep::warnings() const {
  if (refusal_.empty()) return backend_->warnings();
  return {skiff::format("attention and its cache stay on the host, which is slow: {}", refusal_)};
}

int64_t DeviceStep::activation_bytes() const {
  int64_t bytes = backend_->activation_bytes();
  for (const Resident& resident : residents_) {
    bytes += static_cast<int64_t>(resident.cache.tensor.bytes());
  }
  return bytes;
}

}  // namespace skiff::decoding
