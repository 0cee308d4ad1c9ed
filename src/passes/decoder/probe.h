// Finds out what follows a decoder's context by trying two lengths.
//
// The graph has no symbolic sizes, and an export hides even its heads behind shape arithmetic. But
// replaying it at fixed sizes gives every value's type. What differs between two lengths varies.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "passes/decoder/signature.h"

namespace skiff::decoding {

/// By ValueId: a value's type at some sizes, and its elements if those decide them.
using Probe = std::vector<Value>;

/// Throws Error if a shape rule refuses the inputs.
Probe probe(const Graph& graph, std::span<const Value> inputs);

/// For an If whose condition the sizes decide; else null.
const Graph* taken_branch(const Node& node, const Probe& probe);

/// A graph's inputs at two lengths, with all other sizes the same.
using ProbeInputs = std::array<std::vector<Value>, 2>;

struct Probes {
  Probes(const Graph& graph, const ProbeInputs& inputs)
      : both{probe(graph, inputs[0]), probe(graph, inputs[1])} {}

  template <class Condition>
  bool in_both(const Condition& holds) const {
    return holds(both[0]) && holds(both[1]);
  }
  bool type_varies(ValueId id) const;
  bool elements_vary(ValueId id) const;

  std::array<Probe, 2> both;
};

/// For a graph whose inputs have these roles. A cache of free width takes that of what joins it.
/// Throws Error where a size stays free.
ProbeInputs probe_inputs(const Graph& graph, std::span<const Role> roles, int64_t batch,
                         int64_t tokens);

}  // namespace skiff::decoding
