// A graph planned on the CPU back end with no runtime around it, and the checks that tests make of
// it.
#pragma once

#include <gtest/gtest.h>

#include <atomic>

#include "cpu/cpu_backend.h"
#include "cpu/isa_table.h"
#include "passes/fusion/composites.h"
#include "passes/specialize.h"
#include "reference/compare.h"
#include "reference/evaluate.h"
#include "tools/conformance/layers.h"

namespace skiff::conformance {

/// The operator new of backend_test.cpp counts them.
inline std::atomic<int64_t> allocations{0};

struct Planned {
  Planned(const TestCase& test_case, int threads, const char* isa,
          const cpu::CacheSizes& caches = {})
      : options{.threads = threads, .max_isa = isa},
        backend(cpu::make_backend_for({options, weights, cancelled}, caches)),
        inputs(test_case.inputs) {
    std::vector<Value> types;
    for (const Tensor& input : inputs) types.push_back({Type::of(input)});
    Graph graph = specialize(test_case.graph, types);
    for (const Node& node : graph.nodes) EXPECT_EQ(backend->supports(graph, node).refusal, "");
    for (const ValueId id : graph.outputs) outputs.emplace_back(graph.dtype(id), graph.shape(id));
    fusion::find_composites(graph,
                            [&](const Node& node) { return backend->takes_whole(graph, node); });
    plan = backend->plan(graph);
  }

  /// Runs, and returns the kernels' names.
  std::string profile() {
    std::vector<StepProfile> steps;
    plan->run(inputs, outputs, &steps);
    std::string names;
    for (const StepProfile& step : steps) names += (names.empty() ? "" : " ") + step.kernel;
    return names;
  }

  Options options;
  WeightCache weights;
  Cancellation cancelled;
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Plan> plan;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

/// `expect(kernels)` looks at the steps with one thread and the default caches. The other runs have
/// the smallest caches and the largest.
template <class Expect>
void check(Vars (*make)(CaseBuilder&), Expect expect) {
  CaseBuilder maker("cpu", 1, Size::kNormal, false);
  const TestCase test_case = maker.finish(make(maker));
  const std::vector<Tensor> expected = reference::evaluate(test_case.graph, test_case.inputs);
  for (const cpu::InstructionSet* set : cpu::instruction_sets({})) {
    for (const int threads : {1, 2, 5}) {
      SCOPED_TRACE(std::string(set->name) + " on threads: " + std::to_string(threads));
      const cpu::CacheSizes caches = threads == 1   ? cpu::CacheSizes{}
                                     : threads == 2 ? cpu::CacheSizes{16 << 10, 256 << 10}
                                                    : cpu::CacheSizes{64 << 10, 1 << 20};
      Planned planned(test_case, threads, set->name, caches);
      const std::string kernels = planned.profile();
      if (threads == 1) expect(kernels);

      const int64_t before = allocations;
      planned.plan->run(planned.inputs, planned.outputs, nullptr);
      EXPECT_EQ(allocations - before, 0);
      for (size_t i = 0; i < expected.size(); ++i) {
        const Tolerance tolerance{.absolute = 2e-5 * largest_magnitude(expected[i])};
        EXPECT_EQ(compare(planned.outputs[i], expected[i], tolerance).wrong, 0) << kernels;
      }
    }
  }
}

inline void expect_steps(const char* steps, Vars (*make)(CaseBuilder&)) {
  check(make, [=](const std::string& kernels) { EXPECT_EQ(kernels, steps); });
}

inline void expect_among_steps(const char* part, Vars (*make)(CaseBuilder&)) {
  check(make, [=](const std::string& kernels) {
    EXPECT_NE(kernels.find(part), std::string::npos) << kernels;
  });
}

}  // namespace skiff::conformance
