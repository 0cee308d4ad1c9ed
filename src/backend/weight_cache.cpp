#include "backend/weight_cache.h"

namespace skiff {

std::shared_ptr<const void> WeightCache::find_or_pack(const Tensor& source, std::string_view form,
                                                      const std::function<Packed()>& pack) {
  // Nothing would tell when the address of a plain view comes to mean other elements.
  if (!source.owner()) return pack().object;

  const std::lock_guard lock(mutex_);
  std::pair key(source.data(), std::string(form));
  const auto [first, last] = entries_.equal_range(key);
  for (auto found = first; found != last; ++found) {
    const Entry& entry = found->second;
    if (!entry.source.expired() && entry.shape == source.shape()) return entry.packed.object;
  }
  Entry entry{source.owner(), source.shape(), pack()};
  return entries_.emplace(std::move(key), std::move(entry))->second.packed.object;
}

void WeightCache::sweep() {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [](const auto& item) { return item.second.source.expired(); });
}

int64_t WeightCache::bytes() const {
  const std::lock_guard lock(mutex_);
  int64_t total = 0;
  for (const auto& [key, entry] : entries_) total += entry.packed.bytes;
  return total;
}

}  // namespace skiff
