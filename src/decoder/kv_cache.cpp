#include "decoder/kv_cache.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/math.h"
#include "passes/decoder/signature.h"
#include "platform/pages.h"
#include "reference/rearrange.h"

namespace skiff::decoding {
namespace {

int64_t rows_of(const Tensor& cache) {
  return cache ? cache.shape()[length_axis(cache.shape())] : -1;
}

Type with_rows(Type type, int64_t rows) {
  type.shape[length_axis(type.shape)] = rows;
  check_size(type);
  return type;
}

void move_rows(Tensor& entry, Tensor to, int64_t kept) {
  if (kept > 0) {
    require(holds_rows(entry, Type::of(to), kept),
            "the model's cache of {} does not hold its {} tokens", Type::of(entry), kept);
    const int64_t width = to.shape().back();
    const int64_t matrices = reference::product(to.shape(), 0, length_axis(to.shape()));
    for (int64_t matrix = 0; matrix < matrices; ++matrix) {
      reference::copy_elements(entry, matrix * rows_of(entry) * width, to,
                               matrix * rows_of(to) * width, kept * width);
    }
  }
  entry = std::move(to);
}

}  // namespace

bool holds_rows(const Tensor& cache, const Type& type, int64_t rows) {
  return rows_of(cache) >= rows && with_rows(type, rows_of(cache)) == Type::of(cache);
}

Tensor& KvCache::entry(std::string_view name) { return entries_[std::string(cache_key(name))]; }

void KvCache::resize(Tensor& entry, const Type& declared, int64_t kept, int64_t rows) {
  if (rows_of(entry) == rows) return;
  const Type type = with_rows(declared, rows);
  move_rows(entry, Tensor(type.dtype, type.shape), kept);
}

void KvCache::reserve(Tensor& entry, const Type& declared, int64_t kept, int64_t rows) {
  constexpr int64_t kRowsAtATime = 256;
  if (rows_of(entry) >= rows) return;
  const Type type = with_rows(declared, round_up(rows + rows / 2, kRowsAtATime));
  // Pages of its own, since the heap would keep those of the cache that this one replaces.
  check_tensor_bytes(static_cast<double>(type.bytes()));
  const auto pages = platform::map_pages(static_cast<size_t>(std::max<int64_t>(type.bytes(), 1)));
  require(pages != nullptr, "out of memory: {} bytes", type.bytes());
  move_rows(entry, Tensor::view(type.dtype, type.shape, pages.get(), pages), kept);
}

int64_t KvCache::bytes() const {
  int64_t total = 0;
  for (const auto& [key, entry] : entries_) total += static_cast<int64_t>(entry.bytes());
  return total;
}

}  // namespace skiff::decoding
