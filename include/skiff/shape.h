// A short list of sizes, stored inline so that copying one never allocates.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "skiff/export.h"

namespace skiff {

/// The size of a dimension that a model leaves open.
inline constexpr int64_t kFree = -1;

class SKIFF_API Shape {
 public:
  static constexpr int kMaxRank = 10;

  Shape() = default;
  /// The constructors and push_back throw Unsupported past kMaxRank.
  explicit Shape(std::span<const int64_t> sizes);
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::span(sizes.begin(), sizes.size())) {}
  static Shape filled(int64_t rank, int64_t size);

  void push_back(int64_t size);

  int rank() const { return rank_; }
  int64_t operator[](int64_t axis) const { return sizes_[static_cast<size_t>(axis)]; }
  int64_t& operator[](int64_t axis) { return sizes_[static_cast<size_t>(axis)]; }
  int64_t back() const { return (*this)[rank_ - 1]; }
  const int64_t* begin() const { return sizes_.data(); }
  const int64_t* end() const { return sizes_.data() + rank_; }
  int64_t* begin() { return sizes_.data(); }
  int64_t* end() { return sizes_.data() + rank_; }

  /// The dimensions from `first` up to, but without, `last`.
  Shape slice(int first, int last) const {
    return Shape(std::span(begin() + first, begin() + last));
  }
  /// Whether no dimension is kFree.
  bool is_fixed() const { return std::find(begin(), end(), kFree) == end(); }
  /// The product of the sizes, or kFree if one is free. Throws Error when it overflows.
  int64_t elements() const;

  friend bool operator==(const Shape& a, const Shape& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::array<int64_t, kMaxRank> sizes_{};
  int rank_ = 0;
};

/// "[1,3,?,?]", with a question mark for a free dimension.
SKIFF_API std::string to_string(const Shape& shape);

}  // namespace skiff
