#include "backend/weight_cache.h"

namespace skiff {

WeightCache::~WeightCache() { entries(platform::ProcessLock(holder_)); }

WeightCache::Entries& WeightCache::entries(const platform::ProcessLock& lock) const {
  // Entries that a fork may have torn are not safe even to destroy. The child packs anew.
  if (lock.was_taken_over()) std::construct_at(&entries_);
  return entries_;
}

std::shared_ptr<const void> WeightCache::find_or_pack(const Tensor& source, std::string_view form,
                                                      const std::function<Packed()>& pack) {
  // Nothing would tell when the address of a plain view comes to mean other elements.
  if (!source.owner()) return pack().object;

  const platform::ProcessLock lock(holder_);
  Entries& all = entries(lock);
  const auto [first, last] = all.equal_range(source.data());
  for (auto found = first; found != last; ++found) {
    const Entry& entry = found->second;
    if (entry.form == form && !entry.source.expired() && entry.shape == source.shape()) {
      return entry.packed.object;
    }
  }
  Entry entry{source.owner(), source.shape(), std::string(form), pack()};
  return all.emplace(source.data(), std::move(entry))->second.packed.object;
}

void WeightCache::sweep() {
  const platform::ProcessLock lock(holder_);
  std::erase_if(entries(lock), [](const auto& item) { return item.second.source.expired(); });
}

int64_t WeightCache::bytes() const {
  const platform::ProcessLock lock(holder_);
  int64_t total = 0;
  for (const auto& [address, entry] : entries(lock)) total += entry.packed.bytes;
  return total;
}

}  // namespace skiff
