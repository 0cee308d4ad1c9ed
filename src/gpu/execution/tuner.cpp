#include "gpu/execution/tuner.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"

namespace skiff::gpu {
namespace {

/// A new shape gets a new program only if that saves this much, and half of the dispatch's time.
constexpr double kWorthAProgramSeconds = 200e-6;
constexpr size_t kTrialsOfEachProgram = 6;
constexpr size_t kMaxTrials = 48;
/// A variant must win by this factor, so that noise does not buy programs.
constexpr double kMargin = 0.97;

/// Whether two variants that are not baked run the same program.
bool share_program(const Variant& a, const Variant& b) {
  return a.pixels == b.pixels && a.slices == b.slices && a.unroll == b.unroll &&
         a.staged == b.staged && (a.split > 1) == (b.split > 1);
}

Variant with_baking(Variant variant, bool baked) {
  variant.baked = baked ? 1 : 0;
  return variant;
}

/// The search for one dispatch's variant.
struct Search {
  const Dispatch* dispatch;
  std::vector<Variant> trials;
  int uses = 1;
  Variant best;
  double seconds = INFINITY;
  std::optional<BoundKernel> kernel;
};

/// The most promising variants, of as many programs as possible.
std::vector<Variant> trials_of(const std::vector<Candidate>& candidates) {
  std::vector<Variant> trials;
  for (const Candidate& candidate : candidates) {
    const auto alike = std::count_if(trials.begin(), trials.end(), [&](const Variant& trial) {
      return share_program(trial, candidate.variant);
    });
    if (static_cast<size_t>(alike) < kTrialsOfEachProgram && trials.size() < kMaxTrials) {
      trials.push_back(candidate.variant);
    }
  }
  return trials;
}

/// Runs trials until a deadline.
class Bench {
 public:
  Bench(const GpuTarget& target, const Locate& locate, CommandQueue& queue, double deadline,
        const Cancellation& cancelled)
      : target_(target),
        locate_(locate),
        queue_(queue),
        deadline_(deadline),
        cancelled_(cancelled) {}

  void know(const ProgramSource& source, CompiledProgram program) {
    programs_[hash_of(source)] = std::move(program);
  }

  /// Starts nothing that it does not expect to finish in time.
  void attempt(Search& search, const Variant& variant) {
    const double start = now_seconds();
    if (start >= deadline_ || cancelled_) return;
    Launch launch = search.dispatch->launch(variant);
    CompiledProgram& program = programs_[hash_of(launch.source)];
    if (!program && start + build_seconds_ >= deadline_) return;
    if (!program) {
      program = target_.context->compile(std::array{&std::as_const(launch.source)});
      build_seconds_ = now_seconds() - start;
    }
    BoundKernel kernel(target_, std::move(launch), program);
    if (!kernel.fits()) return;
    kernel.bind(locate_, 0);
    double seconds = kernel.time(queue_, 2);
    if (seconds < 1.5 * search.seconds && seconds < 1e-3)
      seconds = std::min(seconds, kernel.time(queue_, 4));
    if (seconds < search.seconds * kMargin) {
      search.best = variant;
      search.seconds = seconds;
      search.kernel = std::move(kernel);
    }
  }

 private:
  const GpuTarget& target_;
  const Locate& locate_;
  CommandQueue& queue_;
  double deadline_;
  const Cancellation& cancelled_;
  double build_seconds_ = 0;
  std::map<uint64_t, CompiledProgram> programs_;
};

}  // namespace

Tuner::Tuner(const GpuTarget& target, ProgramCache& programs, const DiskCache& cache, double budget)
    : target_(target), programs_(programs), cache_(cache), budget_(budget), seconds_left_(budget) {
  const GpuFamily& family = target.family();
  const std::string settings =
      skiff::format("tuning {} {} {} {}", family.name, family.images, target.device.max_group_size,
                    target.device.max_image_width);
  settings_ = hash_bytes(as_bytes(settings));
}

const std::optional<Tuner::Tuning>& Tuner::tuning(const Dispatch& dispatch) {
  const auto [entry, is_new] = tunings_.try_emplace(key_of(dispatch));
  if (!is_new) return entry->second;
  const std::optional<std::string> saved = cache_.read(key_of(dispatch));
  if (saved && saved->size() == sizeof(Tuning)) {
    std::memcpy(static_cast<void*>(&entry->second.emplace()), saved->data(), sizeof(Tuning));
  }
  return entry->second;
}

Variant Tuner::choose(const Dispatch& dispatch, int64_t group_limit, bool may_bake,
                      bool fixed_shapes) {
  const std::vector<Candidate> candidates = dispatch.candidates(group_limit);
  require(!candidates.empty(), "{} does not fit the device's work-groups", dispatch.description);
  const bool bakes = may_bake && target_.family().bake_sizes;
  if (!dispatch.worth_tuning) return with_baking(candidates.front().variant, bakes);

  const std::optional<Tuning>& tuned = tuning(dispatch);
  if (tuned && fixed_shapes) {
    for (const Candidate& candidate : candidates) {
      if (candidate.variant != with_baking(tuned->variant, false)) continue;
      return with_baking(tuned->variant, may_bake && tuned->variant.baked != 0);
    }
  }
  const Candidate& best = candidates.front();
  if (fixed_shapes) return with_baking(best.variant, bakes);

  Variant& last = last_choices_.try_emplace(key_of(dispatch), tuned ? tuned->variant : best.variant)
                      .first->second;
  const auto kept = std::find_if(candidates.begin(), candidates.end(), [&](const Candidate& other) {
    return share_program(other.variant, last);
  });
  const bool keeps =
      kept != candidates.end() && kept->seconds < 2 * best.seconds + kWorthAProgramSeconds;
  last = keeps ? kept->variant : best.variant;
  return last;
}

bool Tuner::tune(std::span<const Dispatch> dispatches, bool may_bake, const Locate& locate,
                 CommandQueue& queue, const Cancellation& cancelled) {
  const double deadline = now_seconds() + seconds_left_;
  const bool bakes = may_bake && target_.family().bake_sizes;
  Bench bench(target_, locate, queue, deadline, cancelled);
  std::map<uint64_t, Search> searches;
  for (const Dispatch& dispatch : dispatches) {
    if (!dispatch.worth_tuning || (tuning(dispatch) && tuning(dispatch)->budget >= budget_))
      continue;
    const auto [entry, is_new] = searches.try_emplace(key_of(dispatch), Search{&dispatch});
    Search& search = entry->second;
    if (!is_new) {
      ++search.uses;
      continue;
    }
    search.trials = trials_of(dispatch.candidates(target_.device.max_group_size));
    const Variant present = choose(dispatch, target_.device.max_group_size, may_bake, true);
    const ProgramSource source = dispatch.launch(present).source;
    bench.know(source, programs_.get(source, cache_));
    bench.attempt(search, present);
  }

  std::multimap<double, Search*> slowest_first;
  for (auto& [key, search] : searches)
    slowest_first.emplace(-search.seconds * search.uses, &search);
  // Programs without baked sizes serve many trials, so they come first; then the winners are baked.
  for (size_t round = 0; round < kMaxTrials; ++round) {
    for (const auto& [seconds, search] : slowest_first) {
      if (round < search->trials.size())
        bench.attempt(*search, with_baking(search->trials[round], bakes));
    }
  }
  for (const auto& [seconds, search] : slowest_first) {
    if (may_bake && search->kernel) bench.attempt(*search, with_baking(search->best, !bakes));
  }

  for (auto& [key, search] : searches) {
    if (!search.kernel || cancelled) continue;
    programs_.keep(search.kernel->launch().source, search.kernel->program(), cache_);
    const Tuning& found = tunings_[key].emplace(Tuning{search.best, budget_});
    cache_.write(key, {reinterpret_cast<const char*>(&found), sizeof(found)});
    last_choices_.erase(key);
  }
  seconds_left_ = deadline - now_seconds();
  return !searches.empty();
}

}  // namespace skiff::gpu
