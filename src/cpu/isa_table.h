// The instruction sets that this build has kernels for, and which of them run here.
#pragma once

#include <string_view>
#include <vector>

#include "cpu/kernels/f32/kernels.h"

namespace skiff::cpu {

struct Int8Kernels;
struct PackedByteKernels;
struct PackedFloatKernels;

/// A name for max_isa, and the tables of kernels that it adds to those of the sets below it.
struct InstructionSet {
  const char* name;
  bool (*runs_here)();
  const F32Kernels* floats = nullptr;
  const Int8Kernels* integers = nullptr;
  const HalfKernels* halves = nullptr;
  const PackedFloatKernels* packed_floats = nullptr;
  const PackedByteKernels* packed_bytes = nullptr;
};
using InstructionSets = std::vector<const InstructionSet*>;

/// The instruction sets that run here, up to `max_isa` if that is not empty. The best comes first,
/// and "portable" last. Throws Error for a name that this build does not have.
InstructionSets instruction_sets(std::string_view max_isa);

/// The best table of one kind whose vectors are at most `lanes` wide, or else the best of the
/// narrowest; null if no set has one.
template <class Table>
const Table* best_table(const InstructionSets& sets, const Table* InstructionSet::*kind,
                        int64_t lanes = kMaxLanes) {
  const Table* best = nullptr;
  for (const InstructionSet* set : sets) {
    const Table* table = set->*kind;
    if (table == nullptr) continue;
    if (best == nullptr || (best->lanes > lanes && table->lanes < best->lanes)) best = table;
  }
  return best;
}

/// The kernels for `precision`, if they run here and are faster than floats or `max_isa` names
/// their set; else null.
const HalfKernels* find_halves(std::string_view precision, std::string_view max_isa);

}  // namespace skiff::cpu
