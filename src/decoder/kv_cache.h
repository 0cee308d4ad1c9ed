// The keys and values of a context, by the names that an export gives them.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "ir/type.h"

namespace skiff::decoding {

/// Whether a cache has at least so many rows, and is of that type but for its length.
bool holds_rows(const Tensor& cache, const Type& type, int64_t rows);

class KvCache {
 public:
  /// The entry for an input or output of that name. It is false at first, and never moves.
  Tensor& entry(std::string_view name);

  /// Gives an entry of a `declared` type exactly so many rows, keeping the first `kept`.
  static void resize(Tensor& entry, const Type& declared, int64_t kept, int64_t rows);
  /// The same with at least so many. It grows by half, and the system backs only rows in use.
  static void reserve(Tensor& entry, const Type& declared, int64_t kept, int64_t rows);

  int64_t bytes() const;

 private:
  std::map<std::string, Tensor, std::less<>> entries_;
};

}  // namespace skiff::decoding
