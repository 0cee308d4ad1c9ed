// A map from names, for the hundreds of thousands that a model may have.
//
// Entries lie in the order in which they were made, which is nearly the order in which a graph
// reads them. std::unordered_map visits and frees its entries at random, and so takes three times
// as long for each once they have left the cache.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <utility>
#include <vector>

namespace skiff::onnx {

/// `Name` is std::string, or std::string_view where the text outlives the table. Entries never
/// move.
template <class Name, class T>
class NameTable {
 public:
  /// Null if there is none.
  const T* find(std::string_view name) const {
    const Slot& slot = slots_[position_of(name, hash_of(name))];
    return slot.number == 0 ? nullptr : &entries_[slot.number - 1].second;
  }

  /// Makes the entry if there is none.
  T& operator[](std::string_view name) {
    if (2 * entries_.size() >= slots_.size()) grow();
    const uint32_t hash = hash_of(name);
    Slot& slot = slots_[position_of(name, hash)];
    if (slot.number == 0) {
      entries_.emplace_back(name, T());
      slot = {hash, static_cast<uint32_t>(entries_.size())};
    }
    return entries_[slot.number - 1].second;
  }

  /// False, and no change, if the name has an entry.
  bool add(std::string_view name, T value) {
    if (find(name) != nullptr) return false;
    (*this)[name] = std::move(value);
    return true;
  }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t number = 0;  // of its entry, from 1
  };

  static uint32_t hash_of(std::string_view name) {
    return static_cast<uint32_t>(std::hash<std::string_view>()(name));
  }

  /// The name's slot, or the empty one where it belongs.
  size_t position_of(std::string_view name, uint32_t hash) const {
    for (size_t step = hash;; ++step) {
      const size_t position = step & (slots_.size() - 1);
      const auto [other, number] = slots_[position];
      if (number == 0 || (other == hash && entries_[number - 1].first == name)) return position;
    }
  }

  void grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.number != 0) slots_[position_of(entries_[slot.number - 1].first, slot.hash)] = slot;
    }
  }

  std::deque<std::pair<Name, T>> entries_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);  // a power of two
};

}  // namespace skiff::onnx
