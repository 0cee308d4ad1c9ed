// The public Predictor: checks what the user gives, and hands it to an Engine.
#include "skiff/predictor.h"

#include <random>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "ir/nested.h"
#include "platform/process.h"
#include "runtime/auto_device.h"
#include "runtime/option_table.h"
#include "runtime/out_of_memory.h"
#include "runtime/precision/precision_plan.h"
#include "runtime/reporter.h"

namespace skiff {
namespace {

bool declares_fixed_shapes(const std::vector<TensorInfo>& inputs) {
  return std::all_of(inputs.begin(), inputs.end(), [](const TensorInfo& input) {
    return input.shape &&
           input.shape->slice(std::min(1, input.shape->rank()), input.shape->rank()).is_fixed();
  });
}

std::string names_of(const std::vector<TensorInfo>& infos) {
  std::vector<std::string> names;
  names.reserve(infos.size());
  for (const TensorInfo& info : infos) names.push_back("'" + info.name + "'");
  return names.empty() ? "no inputs" : join(names, ", ");
}

std::vector<Tensor> in_model_order(const std::vector<TensorInfo>& infos,
                                   const NamedTensors& given) {
  std::vector<Tensor> tensors(infos.size());
  for (const NamedTensor& input : given) {
    const auto found = std::find_if(infos.begin(), infos.end(), [&](const TensorInfo& info) {
      return info.name == input.name;
    });
    if (found == infos.end()) {
      fail("the model has no input '{}'; it takes {}", input.name, names_of(infos));
    }
    require(!tensors[found - infos.begin()], "input '{}' is given twice", input.name);
    tensors[found - infos.begin()] = input.tensor;
  }
  return tensors;
}

void check_input(const std::string& name, const Type& expected, const Tensor& input) {
  require(static_cast<bool>(input), "input '{}' is missing", name);
  require(input.dtype() == expected.dtype, "input '{}' must be {}, found {}", name, expected.dtype,
          input.dtype());
  const auto fits = [](int64_t size, int64_t found) { return size == kFree || size == found; };
  require(!expected.ranked || std::equal(expected.shape.begin(), expected.shape.end(),
                                         input.shape().begin(), input.shape().end(), fits),
          "input '{}' must have shape {}, found {}", name, expected.shape, input.shape());
  require(reinterpret_cast<uintptr_t>(input.data()) % size_of(input.dtype()) == 0,
          "input '{}' is not aligned to the size of its elements", name);
}

/// A device in half precision keeps some layers in fp32, and only its steps tell which.
void mark_fp32_nodes(PlanReport& report, const std::string& half,
                     const std::vector<StepProfile>& steps) {
  std::vector<std::string> sorted;
  sorted.reserve(steps.size());
  for (const StepProfile& step : steps) sorted.push_back(step.precision + step.name);
  std::sort(sorted.begin(), sorted.end());
  for (NodeReport& node : report.nodes) {
    const auto has_step_in = [&](const std::string& precision) {
      return std::binary_search(sorted.begin(), sorted.end(), precision + node.name);
    };
    if (node.precision == half && !has_step_in(half) &&
        (node.device == "cpu" || has_step_in("fp32")))
      node.precision = "fp32";
  }
}

/// A line for each way in which the device left fp16 by itself.
std::vector<std::string> list_repairs(Backend& device, const std::vector<NodeReport>& nodes) {
  std::vector<std::string> lines = device.repairs();
  const Fp32Layers* layers = device.fp32_layers();
  if (layers == nullptr) return lines;
  for (const auto& [reason, cause] : {std::pair{Fp32Reason::kOverflow, "overflowed"},
                                      std::pair{Fp32Reason::kAccuracy, "lost accuracy"}}) {
    Fp32Layers unnamed = *layers;
    std::vector<std::string> names;
    for (const NodeReport& node : nodes) {
      const auto found = unnamed.extract(node.name);
      if (found && found.mapped() == reason) names.push_back(node.name);
    }
    if (names.empty()) continue;
    lines.push_back(
        skiff::format("fp16 {}, so these layers run in fp32: {}", cause, join(names, ", ")));
  }
  return lines;
}

uint64_t fresh_entropy() {
  std::random_device source;
  return uint64_t{source()} << 32 | source();
}

bool overlap(const Tensor& a, const Tensor& b) {
  if (a.opencl_buffer() != nullptr) return a.opencl_buffer() == b.opencl_buffer();
  const auto a_start = reinterpret_cast<uintptr_t>(a.data());
  const auto b_start = reinterpret_cast<uintptr_t>(b.data());
  return b.data() != nullptr && a_start < b_start + b.bytes() && b_start < a_start + a.bytes();
}

}  // namespace

struct Predictor::State {
  State(Model loaded, Options chosen)
      : model(std::move(loaded)),
        options(std::move(chosen)),
        context{options,
                model.state().packed_weights,
                cancelled,
                -1,
                declares_fixed_shapes(model.inputs()),
                planned_fp32_layers(model.state(), options.precision_plan),
                &runs},
        results(model.outputs().size()) {
    check_options(options);
    open_engine();
  }
  ~State() { forget_parents_engine(); }

  /// A forked child has the parent's engine without its threads or its hold on the device, and
  /// perhaps in mid-run. It is not safe to use, nor even to destroy.
  void forget_parents_engine() {
    if (!fork_watch.has_forked()) return;
    fork_watch = {};
    runs.entropy = fresh_entropy();
    [[maybe_unused]] const GuardedEngine* abandoned = engine.release();
    [[maybe_unused]] const AutoDevice* unfinished = undecided.release();
  }

  /// Null with "auto", until the first run.
  GuardedEngine* open_engine() {
    forget_parents_engine();
    if (!engine && options.device != "auto") {
      const LimitScope scope(model.state().limits);
      engine = std::make_unique<GuardedEngine>(model.state(), options.device, context);
    }
    return engine.get();
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const Trace& trace) {
    const Network& network = model.state().network;
    require(inputs.size() == network.inputs.size() && outputs.size() == network.outputs.size(),
            "the model has {} inputs and {} outputs, found {} and {}", network.inputs.size(),
            network.outputs.size(), inputs.size(), outputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      check_input(network.inputs[i].name, network.graph.type(network.graph.inputs[i]), inputs[i]);
    }
    // A recurrent model's state comes back as the next input, and must not be written while read.
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i] || model.state().updates_in_place) {
        results[i] = outputs[i];
        continue;
      }
      const auto clashes = [&](const Tensor& other) { return overlap(outputs[i], other); };
      const std::span earlier = outputs.first(i);
      const bool shared = std::any_of(inputs.begin(), inputs.end(), clashes) ||
                          std::any_of(earlier.begin(), earlier.end(), clashes);
      require(!shared || outputs[i].opencl_buffer() == nullptr,
              "the OpenCL buffer of output '{}' is also given for another tensor",
              network.outputs[i].name);
      results[i] = shared ? Tensor() : outputs[i];
    }
    cancelled.clear();
    const LimitScope scope(model.state().limits);
    guarded([&] {
      if (network.check_weights) network.check_weights();
      if (open_engine() == nullptr && !undecided)
        undecided = std::make_unique<AutoDevice>(model.state(), context);
      // A profile or a report is to be about the device that will stay.
      const bool is_traced = trace.profile != nullptr || trace.reporter != nullptr;
      if (undecided && undecided->before_run(engine, inputs, is_traced)) undecided.reset();
      engine->run_guarded(inputs, results, trace);
      if (undecided) undecided->after_run(inputs);
    });
    ++runs.finished;
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = std::exchange(results[i], {});
  }

  NamedTensors run(const NamedTensors& inputs, const Trace& trace) {
    std::vector<Tensor> outputs(results.size());
    run(in_model_order(model.inputs(), inputs), outputs, trace);
    NamedTensors named;
    named.reserve(outputs.size());
    for (Tensor& output : outputs)
      named.push_back({model.outputs()[named.size()].name, std::move(output)});
    return named;
  }

  Model model;
  Options options;
  Cancellation cancelled;
  RunCount runs{fresh_entropy()};
  BackendContext context;
  std::vector<Tensor> results;            ///< kept to save allocating
  std::unique_ptr<GuardedEngine> engine;  ///< with "auto", null until the first run
  std::unique_ptr<AutoDevice> undecided;  ///< from then until it has chosen
  platform::ForkWatch fork_watch;
};

Predictor::Predictor(const Model& model, const Options& options)
    : state_(guarded([&] { return std::make_unique<State>(model, options); })) {}

Predictor::Predictor(const std::string& path, const Options& options)
    : Predictor(Model::load(path), options) {}

Predictor::Predictor(Predictor&& other) noexcept = default;
Predictor& Predictor::operator=(Predictor&& other) noexcept = default;
Predictor::~Predictor() = default;

const Model& Predictor::model() const { return state_->model; }

NamedTensors Predictor::run(const NamedTensors& inputs) {
  return guarded([&] { return state_->run(inputs, {}); });
}

NamedTensors Predictor::run(const Tensor& input) {
  if (inputs().size() != 1) fail("the model takes {}: give inputs by name", names_of(inputs()));
  return guarded([&] { return state_->run({{inputs()[0].name, input}}, {}); });
}

void Predictor::run_into(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  state_->run(inputs, outputs, {});
}

std::vector<StepProfile> Predictor::profile(const NamedTensors& inputs) {
  std::vector<StepProfile> steps;
  const double start = now_seconds();
  guarded([&] { state_->run(inputs, {.profile = &steps}); });
  for (StepProfile& step : steps) step.start_seconds -= start;
  return steps;
}

PlanReport Predictor::inspect(const NamedTensors& inputs) {
  PlanReport report = guarded([&] {
    Reporter reporter(inputs);
    return reporter.finish(state_->run(inputs, {.reporter = &reporter}));
  });
  if (const std::string own = precision(); own == "fp16" || own == "bf16") {
    mark_fp32_nodes(report, own, profile(inputs));
    report.repairs = list_repairs(state_->engine->chosen(), report.nodes);
  }
  report.weight_bytes = state_->engine->form().weight_bytes;
  report.activation_bytes = memory().activations;
  return report;
}

std::string Predictor::device() const {
  return state_->engine ? state_->engine->chosen().device() : state_->options.device;
}

std::string Predictor::precision() const {
  const GuardedEngine* engine = state_->engine.get();
  if (engine == nullptr) return state_->options.precision;
  const bool in_integers =
      engine->form().has_integers &&
      engine->chosen().lowering_options().quantized != LoweringOptions::Quantized::kFloats;
  return in_integers ? "int8" : engine->chosen().precision();
}

std::vector<std::string> Predictor::warnings() const {
  if (!state_->engine) return {};
  std::vector<std::string> warnings = state_->engine->chosen().warnings();
  const std::string& asked = state_->options.precision;
  const LoweredModel& form = state_->engine->form();
  const bool all_in_integers = state_->engine->chosen().lowering_options().quantized ==
                               LoweringOptions::Quantized::kIntegers;
  if (all_in_integers && !form.float_layers.empty()) {
    warnings.push_back(skiff::format(
        "these quantised layers have steps or sizes that int8 cannot take, and use floats: {}",
        join(form.float_layers, ", ")));
  } else if (all_in_integers && asked == "int8" && asked != precision()) {
    warnings.push_back(
        skiff::format("the model has no layer with quantised inputs, so it uses {}; `skiff "
                      "quantize` makes one that has",
                      precision()));
  } else if (!asked.empty() && asked != precision()) {
    warnings.insert(warnings.begin(), skiff::format("{} does not compute in {}; it uses {}",
                                                    device(), asked, precision()));
  }
  return warnings;
}

PeakRates Predictor::peak_rates() {
  const GuardedEngine* engine = state_->open_engine();
  return engine != nullptr ? engine->chosen().peak_rates() : PeakRates();
}

MemoryUse Predictor::memory() const {
  const Model::State& shared = model().state();
  const GuardedEngine* engine = state_->engine.get();
  if (engine == nullptr)
    return {constant_bytes({&shared.network.graph}) + shared.packed_weights.bytes()};
  return {engine->form().weight_bytes + shared.packed_weights.bytes(), engine->activation_bytes()};
}

void Predictor::trim() {
  state_->forget_parents_engine();
  if (state_->engine) state_->engine->trim();
}

void Predictor::cancel() { state_->cancelled.request(); }

}  // namespace skiff
