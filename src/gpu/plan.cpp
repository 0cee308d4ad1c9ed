#include "gpu/plan.h"

#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "gpu/boundary.h"
#include "gpu/lowering.h"

namespace skiff::opencl {
namespace {

/// After this many layers have overflowed in one run, all of the region moves to fp32.
constexpr int kMaxRepairs = 12;
/// A flush after every second kernel let an Adreno keep its frame rate.
constexpr int kSmoothBatch = 2;
/// The most work, in multiply-adds for each lane of the device, that is queued unfinished. It
/// bounds how long a cancelled run goes on.
constexpr int64_t kMacsInFlight = 10'000'000;

class LaunchPlan final : public Plan {
 public:
  LaunchPlan(Executor& executor, const Graph& region)
      : executor_(executor),
        target_(executor.target),
        workspace_(executor.workspace),
        graph_(region),
        may_bake_(executor.may_bake(region)),
        inputs_(executor, region, Boundary::Side::kInputs),
        outputs_(executor, region, Boundary::Side::kOutputs) {
    compile();
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
           std::vector<StepProfile>* profile) override {
    const size_t earlier_steps = profile != nullptr ? profile->size() : 0;
    for (int repairs = 0;; ++repairs) {
      const auto [overflow, bad_index] = run_once(inputs, outputs, profile);
      if (overflow == 0 && bad_index == 0) return;
      workspace_.clear_status();
      if (executor_.cancelled) return;
      if (overflow == 0) fail("{}: an index is out of range", step_of(bad_index).description);
      move_to_fp32(step_of(overflow), repairs >= kMaxRepairs);
      if (profile != nullptr) profile->resize(earlier_steps);
    }
  }

 private:
  /// After a failure, nothing that is queued may still touch the caller's memory, and no report
  /// from this work may reach the next run.
  template <class Work>
  std::invoke_result_t<Work> or_start_afresh(const Work& work) {
    try {
      return work();
    } catch (...) {
      executor_.drain();
      workspace_.release();
      throw;
    }
  }

  const Step& step_of(int32_t mark) const { return schedule_.steps.at(step_mark(mark)); }

  void move_to_fp32(const Step& step, bool everything) {
    Fp32Layers& layers = executor_.fp32_layers;
    const size_t before = layers.size();
    for (const std::string& layer : step.layers) layers.emplace(layer, Fp32Reason::kOverflow);
    // Another plan may have moved the layer already, and then this one only has to catch up.
    const bool is_stuck = layers.size() == before && layers_at_lowering_ == before;
    if (is_stuck && moved_everything_) fail("{} overflows fp16; use fp32", step.description);
    if (everything || is_stuck) {
      for (const Node& node : graph_.nodes) layers.emplace(node.name, Fp32Reason::kOverflow);
      moved_everything_ = true;
    }
    if (executor_.half_was_asked_for) {
      executor_.warn(
          skiff::format("{} overflowed fp16, so {} in fp32", step.description,
                        moved_everything_ ? "all layers around it now run" : "it now runs"));
    }
    compile();
  }

  void compile() {
    commands_.clear();
    schedule_ = lower(target_, graph_, executor_.fp32_layers, executor_.fixed_shapes);
    layers_at_lowering_ = executor_.fp32_layers.size();
    for (const std::string& warning : schedule_.warnings) executor_.warn(warning);
    make_commands();
    if (!executor_.tuner.has_time()) return;

    // Trials must not write to the caller's buffers.
    inputs_.detach();
    outputs_.detach();
    workspace_.reserve(slots_, inputs_.bytes(), outputs_.bytes());
    check(target_.driver().clFinish(executor_.queue.get()), "wait for the device");
    const bool tuned = or_start_afresh([&] {
      return executor_.tuner.tune(schedule_.steps, may_bake_, locator(),
                                  executor_.profiling_queue(), executor_.cancelled);
    });
    if (!tuned) return;
    workspace_.clear_status();
    make_commands();
  }

  /// Leaves no commands if it fails, so that the next run compiles again.
  void make_commands() {
    commands_.clear();
    const auto launch = [&](const Step& step, int64_t limit) {
      return step.launch(executor_.tuner.choose(step, limit, may_bake_, executor_.fixed_shapes));
    };
    std::vector<Launch> launches;
    for (const Step& step : schedule_.steps)
      launches.push_back(launch(step, target_.device.max_group_size));
    std::vector<const ProgramSource*> sources;
    for (const Launch& each : launches) sources.push_back(&each.source);
    const std::vector<Program> programs = target_.context->programs(sources, executor_.cache);

    std::vector<Command> commands;
    for (size_t i = 0; i < launches.size(); ++i) {
      Command command(target_, std::move(launches[i]), programs[i]);
      // A kernel's own limit is known only once it is built.
      for (int64_t limit = INT64_MAX; !command.fits();) {
        limit = std::min(limit - 1, command.group_limit());
        const Launch smaller = launch(schedule_.steps[i], limit);
        command =
            Command(target_, smaller,
                    target_.context->programs(std::array{&smaller.source}, executor_.cache)[0]);
      }
      commands.push_back(std::move(command));
    }
    std::vector<const Launch*> all;
    for (const Command& command : commands) all.push_back(&command.launch());
    slots_ = assign_slots(all, target_.device);
    commands_ = std::move(commands);
    generation_ = 0;
  }

  Locate locator() const {
    return [this](const Store* store) -> Location {
      if (store == nullptr) return {workspace_.outputs.buffer()};
      switch (store->kind) {
        case Store::Kind::kConstant: return {store->constant->handle.get()};
        case Store::Kind::kInput: return inputs_.locate(store->index);
        case Store::Kind::kOutput: return outputs_.locate(store->index);
        default: return {workspace_.slot(*store)};
      }
    };
  }

  void bind(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
    workspace_.inputs.unmap();
    workspace_.outputs.unmap();
    // A failure below leaves this plan unbound.
    const uint64_t bound = std::exchange(generation_, 0);
    const bool callers_inputs = inputs_.attach(inputs);
    const bool callers = outputs_.attach(outputs) || callers_inputs;
    const bool stale = bound != workspace_.generation();
    if (stale) workspace_.reserve(slots_, inputs_.bytes(), outputs_.bytes());
    const auto at_boundary = [](const Store* store) {
      return store != nullptr && store->kind >= Store::Kind::kInput;
    };
    for (size_t i = 0; (stale || callers) && i < commands_.size(); ++i) {
      const auto& stores = commands_[i].launch().stores;
      if (stale || std::any_of(stores.begin(), stores.end(), at_boundary)) {
        commands_[i].bind(locator(), i);
      }
    }
    generation_ = workspace_.generation();
  }

  void enqueue_all() {
    const Driver& driver = target_.driver();
    const Device& device = target_.device;
    cl_command_queue queue = executor_.queue.get();
    const size_t batch = executor_.smooth_ui ? kSmoothBatch : device.family.flush_every;
    int64_t macs = 0;
    for (size_t i = 0; i < commands_.size() && !executor_.cancelled; ++i) {
      commands_[i].enqueue(queue);
      macs += schedule_.steps[i].macs;
      const bool ends_batch = batch > 0 && (i + 1) % batch == 0;
      if ((ends_batch && executor_.smooth_ui) ||
          macs > kMacsInFlight * device.compute_units * device.family.unit_lanes) {
        check(driver.clFinish(queue), "run the model");
        macs = 0;
      } else if (ends_batch) {
        check(driver.clFlush(queue), "run the model");
      }
    }
  }

  void enqueue_timed(std::vector<StepProfile>& profile) {
    const Driver& driver = target_.driver();
    cl_command_queue queue = executor_.profiling_queue();
    const double start = now_seconds();
    std::vector<Handle<cl_event>> events;
    for (size_t i = 0; i < commands_.size() && !executor_.cancelled; ++i) {
      cl_event event = nullptr;
      commands_[i].enqueue(queue, &event);
      events.emplace_back(event, Releaser<cl_event>{driver.clReleaseEvent});
    }
    check(driver.clFinish(queue), "run the model");
    for (size_t i = 0; i < events.size(); ++i) {
      const Step& step = schedule_.steps[i];
      const double origin = event_seconds(driver, events[0].get()).first;
      const auto [begin, end] = event_seconds(driver, events[i].get());
      profile.push_back({step.layers.front(), step.kernel, executor_.name,
                         step.half ? "fp16" : "fp32", start + begin - origin, end - begin,
                         step.macs, step.bytes});
    }
  }

  /// Calls `transfer`, which returns the bytes that it moved, and times it for a profile.
  template <class Move>
  void timed(std::string_view kernel, std::vector<StepProfile>* profile, const Move& transfer) {
    if (profile == nullptr) return static_cast<void>(transfer());
    const double start = now_seconds();
    const int64_t bytes = transfer();
    check(target_.driver().clFinish(executor_.queue.get()), "move a tensor");
    if (bytes == 0) return;
    profile->push_back({.name = std::string(kernel),
                        .kernel = std::string(kernel),
                        .device = executor_.name,
                        .start_seconds = start,
                        .seconds = now_seconds() - start,
                        .bytes = bytes});
  }

  Workspace::Status run_once(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                             std::vector<StepProfile>* profile) {
    if (commands_.empty()) compile();
    bind(inputs, outputs);
    return or_start_afresh([&] {
      Workspace::Status status{};
      timed("upload", profile, [&] { return inputs_.upload(inputs); });
      profile != nullptr ? enqueue_timed(*profile) : enqueue_all();
      timed("download", profile, [&] { return outputs_.download(outputs, status); });
      return status;
    });
  }

  Executor& executor_;
  const Target& target_;
  Workspace& workspace_;
  const Graph graph_;
  const bool may_bake_;
  Boundary inputs_;
  Boundary outputs_;
  Schedule schedule_;
  std::vector<Command> commands_;
  std::vector<Store> slots_;
  uint64_t generation_ = 0;  ///< of the workspace, when the arguments were last set
  size_t layers_at_lowering_ = 0;
  bool moved_everything_ = false;
};

}  // namespace

std::unique_ptr<Plan> make_plan(Executor& executor, const Graph& region) {
  return std::make_unique<LaunchPlan>(executor, region);
}

}  // namespace skiff::opencl
