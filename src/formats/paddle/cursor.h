// Steps through the bytes of a file, checking every size.
#pragma once

#include <cstring>

#include "base/error.h"
#include "base/file.h"

namespace skiff::paddle {

/// Reads little-endian data in order, and throws Error at the end.
class Cursor {
 public:
  explicit Cursor(Bytes bytes) : rest_(bytes) {}

  Bytes rest() const { return rest_; }

  Bytes take(uint64_t size) {
    require(size <= rest_.size(),
            "the file is truncated or damaged: a part of {} bytes has only {}", size, rest_.size());
    const Bytes part = rest_.first(size);
    rest_ = rest_.subspan(size);
    return part;
  }

  template <class T>
  T read() {
    T value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

 private:
  Bytes rest_;
};

}  // namespace skiff::paddle
