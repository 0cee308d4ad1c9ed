// What this machine offers: instruction sets, cores, and two instructions that C++ cannot spell.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cpu/kernels/kernels.h"

namespace skiff::cpu {

struct HalfKernels;
struct IntegerKernels;

/// A name for max_isa, and the tables of kernels that it adds to those of the sets below it.
struct InstructionSet {
  const char* name;
  bool (*runs_here)();
  const Kernels* floats = nullptr;
  const IntegerKernels* integers = nullptr;
  const HalfKernels* halves = nullptr;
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

struct Cores {
  /// How many threads pay: one for each fast physical core that this thread may use, within the
  /// CPU quota of a container.
  int count = 1;
  /// The fast ones among the allowed CPUs; empty when all are equally fast.
  std::vector<int> fast;
};
Cores find_cores();

std::string processor_name();

/// Tells the core that this thread is only waiting.
void relax();

/// While one lives, this thread takes subnormal floats as zero. Trained weights hold some, and each
/// costs many cores a hundred cycles.
class FlushSubnormals {
 public:
  explicit FlushSubnormals(bool enabled);
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals();

 private:
  bool enabled_;
  uint64_t saved_ = 0;
};

}  // namespace skiff::cpu
