// One message of the index, split into its fields, so that a reader asks for them by number.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "skiff/dtype.h"
#include "skiff/shape.h"

namespace skiff::native {

/// All throw Error for bytes that are not what was asked for. An absent field is 0 or empty.
class Record {
 public:
  explicit Record(std::string_view message);

  bool has(uint32_t field) const { return find(field) != nullptr; }
  uint64_t number(uint32_t field) const;
  double real(uint32_t field) const;
  std::string_view text(uint32_t field) const;
  /// The texts or messages of a repeated field.
  std::vector<std::string_view> all(uint32_t field) const;
  std::vector<int64_t> integers(uint32_t field) const;
  Shape shape(uint32_t field) const { return Shape(integers(field)); }
  DType dtype(uint32_t field) const;

 private:
  struct Field {
    uint32_t number;
    uint64_t value;
    std::string_view bytes;
  };

  const Field* find(uint32_t field) const;

  std::vector<Field> fields_;
};

}  // namespace skiff::native
