// A glance at an input, in about a microsecond: enough to tell one picture from the next, and a
// picture from the zeros or the noise that programs warm up with.
#pragma once

#include <array>
#include <cstdint>

#include "base/file.h"
#include "skiff/tensor.h"

namespace skiff {

class InputSample {
 public:
  /// Takes a cache line from each of several parts of a tensor on the host. Where a part is
  /// mostly blank, as a page is, that is a line with something on it.
  explicit InputSample(const Tensor& input);

  Bytes bytes() const { return {bytes_.data(), size_}; }
  /// A small number that inputs share if their values are about as large, and about as smooth.
  uint32_t kind() const;
  /// Whether neighbouring elements are alike, as in a photo. Only the low bits of `kind` count.
  static bool is_smooth(uint64_t kind) { return kind % kTextures == kSmooth; }

 private:
  enum Texture : uint8_t { kEmpty, kFlat, kSmooth, kNoisy, kTextures };
  static constexpr size_t kParts = 32;
  static constexpr size_t kLine = 64;

  DType dtype_;
  size_t size_ = 0;
  std::array<std::byte, kParts * kLine> bytes_;
};

}  // namespace skiff
