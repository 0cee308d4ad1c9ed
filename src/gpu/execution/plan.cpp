#include "gpu/execution/plan.h"

#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "gpu/execution/batches.h"
#include "gpu/execution/boundary.h"
#include "gpu/lowering.h"

namespace skiff::gpu {
namespace {

/// After this many layers have overflowed in one run, all of the region moves to fp32.
constexpr int kMaxRepairs = 12;

class LaunchPlan final : public Plan {
 public:
  LaunchPlan(GpuSession& session, const Graph& region)
      : session_(session),
        target_(session.target),
        queue_(*session.queue),
        workspace_(session.workspace),
        graph_(region),
        may_bake_(session.may_bake(region)),
        inputs_(session, region, Boundary::Side::kInputs),
        outputs_(session, region, Boundary::Side::kOutputs) {
    compile();
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
           std::vector<StepProfile>* profile) override {
    const size_t earlier_steps = profile != nullptr ? profile->size() : 0;
    for (int repairs = 0;; ++repairs) {
      const auto [overflow, bad_index] = run_once(inputs, outputs, profile);
      if (overflow == 0 && bad_index == 0) return;
      workspace_.clear_status();
      if (session_.cancelled) return;
      if (overflow == 0) fail("{}: an index is out of range", dispatch_of(bad_index).description);
      move_to_fp32(dispatch_of(overflow), repairs >= kMaxRepairs);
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
      queue_.drain();
      workspace_.release();
      throw;
    }
  }

  const Dispatch& dispatch_of(int32_t mark) const {
    return lowered_.dispatches.at(dispatch_mark(mark));
  }

  void move_to_fp32(const Dispatch& dispatch, bool everything) {
    Fp32Layers& layers = session_.fp32_layers;
    const size_t before = layers.size();
    for (const std::string& layer : dispatch.layers) layers.emplace(layer, Fp32Reason::kOverflow);
    // Another plan may have moved the layer already, and then this one only has to catch up.
    const bool is_stuck = layers.size() == before && layers_at_lowering_ == before;
    if (is_stuck && moved_everything_) fail("{} overflows fp16; use fp32", dispatch.description);
    if (everything || is_stuck) {
      for (const Node* node : all_parts(graph_)) layers.emplace(node->name, Fp32Reason::kOverflow);
      moved_everything_ = true;
    }
    if (session_.half_was_asked_for) {
      session_.warn(
          skiff::format("{} overflowed fp16, so {} in fp32", dispatch.description,
                        moved_everything_ ? "all layers around it now run" : "it now runs"));
    }
    compile();
  }

  void compile() {
    batches_.reset();
    kernels_.clear();
    lowered_ = lower(target_, graph_, session_.fp32_layers, session_.fixed_shapes);
    layers_at_lowering_ = session_.fp32_layers.size();
    for (const std::string& warning : lowered_.warnings) session_.warn(warning);
    make_kernels();
    if (!session_.tuner.has_time()) return;

    // Trials must not write to the caller's buffers.
    inputs_.detach();
    outputs_.detach();
    workspace_.reserve(slots_, inputs_.bytes(), outputs_.bytes());
    queue_.finish("wait for the device");
    const bool tuned = or_start_afresh([&] {
      return session_.tuner.tune(lowered_.dispatches, may_bake_, locator(), queue_,
                                 session_.cancelled);
    });
    if (!tuned) return;
    workspace_.clear_status();
    make_kernels();
  }

  /// Leaves no kernels if it fails, so that the next run compiles again.
  void make_kernels() {
    batches_.reset();
    kernels_.clear();
    const auto launch = [&](const Dispatch& dispatch, int64_t limit) {
      return dispatch.launch(
          session_.tuner.choose(dispatch, limit, may_bake_, session_.fixed_shapes));
    };
    std::vector<Launch> launches;
    for (const Dispatch& dispatch : lowered_.dispatches)
      launches.push_back(launch(dispatch, target_.device.max_group_size));
    std::vector<const ProgramSource*> sources;
    for (const Launch& each : launches) sources.push_back(&each.source);
    const std::vector<CompiledProgram> programs = session_.programs.get(
        sources, session_.cache, {target_.family().bundle_size, &session_.cancelled});

    std::vector<BoundKernel> kernels;
    for (size_t i = 0; i < launches.size(); ++i) {
      BoundKernel kernel(target_, std::move(launches[i]), programs[i]);
      // A kernel's own limit is known only once it is built.
      for (int64_t limit = INT64_MAX; !kernel.fits();) {
        limit = std::min(limit - 1, kernel.group_limit());
        const Launch smaller = launch(lowered_.dispatches[i], limit);
        kernel =
            BoundKernel(target_, smaller, session_.programs.get(smaller.source, session_.cache));
      }
      kernels.push_back(std::move(kernel));
    }
    std::vector<const Launch*> all;
    for (const BoundKernel& kernel : kernels) all.push_back(&kernel.launch());
    slots_ = assign_slots(all, target_.device);
    batches_ = std::make_unique<Batches>(session_, kernels, lowered_.dispatches);
    kernels_ = std::move(kernels);
    generation_ = 0;
  }

  Locate locator() const {
    return [this](const Storage* storage) -> MemoryRef {
      if (storage == nullptr) return {workspace_.outputs->buffer()};
      switch (storage->kind) {
        case Storage::Kind::kConstant: return {storage->constant->memory.get()};
        case Storage::Kind::kInput: return inputs_.locate(storage->index);
        case Storage::Kind::kOutput: return outputs_.locate(storage->index);
        default: return {workspace_.slot(*storage)};
      }
    };
  }

  void bind(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
    workspace_.inputs->unmap();
    workspace_.outputs->unmap();
    // A failure below leaves this plan unbound.
    const uint64_t bound = std::exchange(generation_, 0);
    const bool callers_inputs = inputs_.attach(inputs);
    const bool callers = outputs_.attach(outputs) || callers_inputs;
    const bool stale = bound != workspace_.generation();
    if (stale) workspace_.reserve(slots_, inputs_.bytes(), outputs_.bytes());
    const auto at_boundary = [](const Storage* storage) {
      return storage != nullptr && storage->kind >= Storage::Kind::kInput;
    };
    for (size_t i = 0; (stale || callers) && i < kernels_.size(); ++i) {
      const auto& storages = kernels_[i].launch().storages;
      if (stale || std::any_of(storages.begin(), storages.end(), at_boundary)) {
        batches_->rebound(i);
        kernels_[i].bind(locator(), i);
      }
    }
    generation_ = workspace_.generation();
  }

  void enqueue_timed(std::vector<StepProfile>& profile) {
    const std::vector<KernelTime> times = queue_.time(batches_->kernels(), &session_.cancelled);
    for (size_t i = 0; i < times.size(); ++i) {
      const Dispatch& dispatch = lowered_.dispatches[i];
      profile.push_back({dispatch.layers.front(), dispatch.kernel, session_.name,
                         dispatch.half ? "fp16" : "fp32", times[i].start, times[i].seconds,
                         dispatch.macs, dispatch.bytes});
    }
  }

  /// Calls `transfer`, which returns the bytes that it moved, and times it for a profile.
  template <class Move>
  void timed(std::string_view kernel, std::vector<StepProfile>* profile, const Move& transfer) {
    if (profile == nullptr) return static_cast<void>(transfer());
    const double start = now_seconds();
    const int64_t bytes = transfer();
    queue_.finish("move a tensor");
    if (bytes == 0) return;
    profile->push_back({.name = std::string(kernel),
                        .kernel = std::string(kernel),
                        .device = session_.name,
                        .start_seconds = start,
                        .seconds = now_seconds() - start,
                        .bytes = bytes});
  }

  Workspace::Status run_once(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                             std::vector<StepProfile>* profile) {
    if (!batches_) compile();
    bind(inputs, outputs);
    return or_start_afresh([&] {
      Workspace::Status status{};
      timed("upload", profile, [&] { return inputs_.upload(inputs); });
      profile != nullptr ? enqueue_timed(*profile) : batches_->enqueue();
      timed("download", profile, [&] { return outputs_.download(outputs, status); });
      return status;
    });
  }

  GpuSession& session_;
  const GpuTarget& target_;
  CommandQueue& queue_;
  Workspace& workspace_;
  const Graph graph_;
  const bool may_bake_;
  Boundary inputs_;
  Boundary outputs_;
  LoweredRegion lowered_;
  std::vector<BoundKernel> kernels_;
  std::unique_ptr<Batches> batches_;
  std::vector<Storage> slots_;
  uint64_t generation_ = 0;  ///< of the workspace, when the arguments were last set
  size_t layers_at_lowering_ = 0;
  bool moved_everything_ = false;
};

}  // namespace

std::unique_ptr<Plan> make_plan(GpuSession& session, const Graph& region) {
  return std::make_unique<LaunchPlan>(session, region);
}

}  // namespace skiff::gpu
