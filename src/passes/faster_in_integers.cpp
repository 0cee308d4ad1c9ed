// Which quantised layers the CPU leaves in floats unless it is asked for int8.
#include "passes/passes.h"

namespace skiff::passes {

bool faster_in_integers(const Graph& /*graph*/, const Node& /*layer*/, bool doubled) {
  return !doubled;
}

}  // namespace skiff::passes
