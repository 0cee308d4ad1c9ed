#include "ir/nested.h"

#include <set>

namespace skiff {

int64_t constant_bytes(std::initializer_list<const Graph*> graphs) {
  std::set<const void*> seen;
  int64_t bytes = 0;
  for (const Graph* whole : graphs) {
    for_each_graph(*whole, [&](const Graph& graph) {
      for (const Value& value : graph.values) {
        if (value.constant && seen.insert(value.constant.data()).second)
          bytes += value.type.bytes();
      }
    });
  }
  return bytes;
}

}  // namespace skiff
