#include "cpu/schedule/branches.h"

#include <utility>

namespace skiff::cpu {
namespace {

// The costs of sharing a step, from profiles of small detectors on two cores of a Zen 3, between
// which a cache line takes from 45 to 250 ns. A loop has a fixed one. Moving rows takes about a
// third of the step's work again, up to a bound.
constexpr int64_t kLoopCycles = 3000;
constexpr int64_t kMostMovingCycles = 20000;
/// A smaller gain does not repay the waking of a worker.
constexpr int64_t kLeastGainCycles = 10000;
/// These bound the search at each layer, and the tensors that a fork keeps alive.
constexpr size_t kMostForkLayers = 96;
constexpr int kLookahead = 256;

/// A layer's time on one thread, and when all share each of its steps. Only the proportions matter.
struct LayerCycles {
  int64_t alone = 0;
  int64_t shared = 0;
  /// What it costs more as the first or the last of a branch, whose rows come from other threads or
  /// go to them.
  int64_t at_end = 0;
};

LayerCycles estimate(std::span<const Step> steps, int threads, int lanes) {
  LayerCycles cycles;
  for (const Step& step : steps) {
    constexpr int64_t kEndless = int64_t{1} << 40;
    const int64_t work = std::min(step.macs / (lanes * 3 / 2) + step.bytes / 16, kEndless) + 500;
    cycles.alone += work;
    if (step.tasks > 1) cycles.at_end = std::max(cycles.at_end, step.bytes / 4);
    cycles.shared += work / std::clamp<int64_t>(step.tasks, 1, threads);
    if (step.tasks > 1)
      cycles.shared += kLoopCycles + std::min<int64_t>(work / 3, kMostMovingCycles);
  }
  return cycles;
}

/// For each layer, the earlier ones that it waits for. The users of a buffer come in groups, of
/// readers or of writers, and each waits for the group before its own.
std::vector<std::vector<int>> find_dependencies(const Layers& layers) {
  struct Users {
    uint8_t access = 0;
    std::vector<int> current;
    std::vector<int> before;
  };
  std::vector<Users> by_buffer(layers.buffers);
  std::vector<std::vector<int>> awaited(layers.in_order.size());
  for (int index = 0; index < std::ssize(awaited); ++index) {
    for (const auto& [buffer, access] : layers.uses_of(layers.in_order[index])) {
      Users& users = by_buffer[buffer];
      if (access != users.access || access == (kReads | kWrites)) {
        users.before = std::exchange(users.current, {});
        users.access = access;
      }
      users.current.push_back(index);
      awaited[index].insert(awaited[index].end(), users.before.begin(), users.before.end());
    }
  }
  return awaited;
}

/// For each position, how many layers must have run in order before any from there on can start.
std::vector<int> earliest_starts(const std::vector<std::vector<int>>& awaited) {
  std::vector<int> earliest(awaited.size() + 1, INT32_MAX);
  for (size_t index = awaited.size(); index-- > 0;) {
    int start = 0;
    for (const int other : awaited[index]) start = std::max(start, other + 1);
    earliest[index] = std::min(earliest[index + 1], start);
  }
  return earliest;
}

class BranchFinder {
 public:
  BranchFinder(const Layers& layers, std::span<const Step> steps, int threads, int lanes)
      : layers_(layers.in_order),
        awaited_(find_dependencies(layers)),
        most_branches_(std::min(threads, static_cast<int>(kMostForkLayers))),
        places_(layers_.size(), kWaiting) {
    for (const Layer& layer : layers_) {
      cycles_.push_back(
          estimate({steps.data() + layer.steps.first, static_cast<size_t>(layer.steps.count)},
                   threads, lanes));
    }
  }

  std::vector<Layer> order() && {
    const std::vector<int> earliest = earliest_starts(awaited_);
    for (int first = 0; first < std::ssize(layers_); ++first) {
      if (places_[first] != kWaiting) continue;
      const bool is_alone = std::ssize(order_) == first && earliest[first + 1] > first;
      const std::vector<int> fork = is_alone ? std::vector<int>() : best_fork(first);
      fork.empty() ? append(first, {std::ssize(order_), 1}, -1) : append_fork(fork);
    }
    return std::move(order_);
  }

 private:
  /// A layer's place is one of these, or a branch of the fork that is being tried.
  static constexpr int kWaiting = -1;
  static constexpr int kOrdered = -2;

  struct Branch {
    int64_t cycles = 0;
    int next = 0;  ///< no layer before this one can join it
  };

  /// The first layer that waits for none but those of the branch; -1 if there is none.
  int next_for(int branch, int& next, int end) const {
    const auto is_before = [&](int other) {
      return places_[other] == kOrdered || places_[other] == branch;
    };
    for (; next < end; ++next) {
      if (places_[next] != kWaiting) continue;
      if (std::all_of(awaited_[next].begin(), awaited_[next].end(), is_before)) return next++;
    }
    return -1;
  }

  /// Gives the shortest branch one more layer, again and again, and returns the layers up to where
  /// that gained the most; none if it never gained. `first` is the first that is waiting.
  std::vector<int> best_fork(int first) {
    const int end = std::min(first + kLookahead, static_cast<int>(layers_.size()));
    std::vector<Branch> branches(most_branches_, {0, first});
    const auto by_length = [](const Branch& a, const Branch& b) { return a.cycles < b.cycles; };
    std::vector<int> fork;
    size_t best_size = 0;
    int64_t best_gain = kLeastGainCycles;
    int64_t shared = 0;
    int64_t longest = 0;
    int64_t leaving = 0;
    for (int open = most_branches_; open > 0 && fork.size() < kMostForkLayers;) {
      const auto shortest = std::min_element(branches.begin(), branches.end(), by_length);
      const auto branch = static_cast<int>(shortest - branches.begin());
      if (open == 1 && shortest->cycles == longest) break;
      const int layer = next_for(branch, shortest->next, end);
      if (layer < 0) {
        // If one branch finds nothing to start with, so do all that are still empty.
        const bool is_empty = std::exchange(shortest->cycles, INT64_MAX) == 0;
        open -= is_empty ? most_branches_ - branch : 1;
        if (is_empty) branches.resize(branch);
        continue;
      }
      places_[layer] = branch;
      fork.push_back(layer);
      shared += cycles_[layer].shared;
      shortest->cycles +=
          cycles_[layer].alone + (shortest->cycles == 0 ? cycles_[layer].at_end : 0);
      longest = std::max(longest, shortest->cycles);
      leaving = std::max(leaving, shortest->cycles + cycles_[layer].at_end);
      // A quarter is for the errors of the estimate, which never make branches more even.
      const int64_t gain = shared - leaving - longest / 4 - kLoopCycles;
      if (gain > best_gain && branches.size() > 1 && branches[1].cycles > 0) {
        best_gain = gain;
        best_size = fork.size();
      }
    }
    for (; fork.size() > best_size; fork.pop_back()) places_[fork.back()] = kWaiting;
    return fork;
  }

  void append(int layer, Range fork, int branch) {
    places_[layer] = kOrdered;
    order_.push_back({layers_[layer].steps, layers_[layer].uses, fork, branch});
  }

  void append_fork(const std::vector<int>& fork) {
    const Range positions{std::ssize(order_), std::ssize(fork)};
    for (int branch = 0; std::ssize(order_) < positions.end(); ++branch, ++branch_count_) {
      for (const int layer : fork) {
        if (places_[layer] == branch) append(layer, positions, branch_count_);
      }
    }
  }

  const std::vector<Layer>& layers_;
  std::vector<std::vector<int>> awaited_;
  int most_branches_;
  std::vector<int> places_;
  std::vector<LayerCycles> cycles_;
  std::vector<Layer> order_;
  int branch_count_ = 0;
};

}  // namespace

void find_branches(Layers& layers, std::span<const Step> steps, int threads, int lanes) {
  layers.in_order = BranchFinder(layers, steps, threads, lanes).order();
}

}  // namespace skiff::cpu
