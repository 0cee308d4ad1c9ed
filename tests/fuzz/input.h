// How one input of the fuzzer holds a model.
#pragma once

#include <cstring>
#include <string>
#include <utility>

#include "base/file.h"
#include "base/hash.h"
#include "base/math.h"
#include "formats/native/layout.h"

namespace skiff::fuzz {

/// As in scripts/fuzz and seeds.py.
inline constexpr size_t kLargestInput = 20'000;

/// Stands between a graph and its weights.
inline constexpr std::string_view kSeparator = "<weights>";

inline std::pair<std::string_view, std::string_view> halves(std::string_view input) {
  const size_t end = input.find(kSeparator);
  if (end == input.npos) return {input, {}};
  return {input.substr(0, end), input.substr(end + kSeparator.size())};
}

inline int64_t start_of_data(size_t index_bytes) {
  return round_up(static_cast<int64_t>(sizeof(native::Header) + index_bytes),
                  native::kTensorAlignment);
}

/// A packed file's index and data, without the header whose checksum would stop every change.
inline std::string unsealed(std::string_view file) {
  native::Header header;
  std::memcpy(&header, file.data(), sizeof header);
  return std::string(file.substr(sizeof header, header.index_bytes))
      .append(kSeparator)
      .append(file.substr(start_of_data(header.index_bytes)));
}

inline std::string sealed(std::string_view index, std::string_view data) {
  std::string file(start_of_data(index.size()), 0);
  file += data;
  const native::Header header{.file_bytes = file.size(),
                              .index_bytes = index.size(),
                              .index_checksum = checksum(as_bytes(index))};
  std::memcpy(file.data(), &header, sizeof header);
  index.copy(&file[sizeof header], index.size());
  return file;
}

}  // namespace skiff::fuzz
