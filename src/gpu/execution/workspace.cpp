#include "gpu/execution/workspace.h"

#include <algorithm>
#include <map>
#include <utility>

namespace skiff::gpu {
namespace {

constexpr int64_t kUnitBytes[] = {1, 8, 16};
/// An image that holds both a wide tensor and a tall one is mostly empty. Past this many times the
/// larger of them, it is made anew for each.
constexpr int64_t kMaxSlotWaste = 4;

size_t class_of(const Storage& storage) {
  return !storage.is_image() ? 0 : storage.dtype == DType::kFloat16 ? 1 : 2;
}

int64_t area(const Storage& storage) { return storage.width * storage.height; }

/// Of one buffer or image of this storage's class.
int64_t largest_area(const Storage& storage, const DeviceSpec& device) {
  return device.max_buffer_bytes / kUnitBytes[class_of(storage)];
}

struct Shared {
  Storage size;
  size_t busy_until = 0;
  std::vector<Storage*> users;
};

/// The free slot that grows least, and of those the smallest; null if a new one costs less.
Shared* best_slot(std::vector<Shared>& slots, const Storage& storage, size_t dispatch,
                  const DeviceSpec& device) {
  Shared* best = nullptr;
  std::pair<int64_t, int64_t> least{area(storage), 0};
  for (Shared& slot : slots) {
    if (class_of(slot.size) != class_of(storage) || slot.busy_until >= dispatch) continue;
    const int64_t grown =
        std::max(slot.size.width, storage.width) * std::max(slot.size.height, storage.height);
    const std::pair cost{grown - area(slot.size), grown};
    if (cost < least && grown <= largest_area(storage, device)) {
      least = cost;
      best = &slot;
    }
  }
  return best;
}

}  // namespace

std::vector<Storage> assign_slots(std::span<const Launch* const> launches,
                                  const DeviceSpec& device) {
  std::map<Storage*, size_t> last_use;
  std::vector<std::pair<Storage*, size_t>> by_first_use;
  for (size_t dispatch = 0; dispatch < launches.size(); ++dispatch) {
    for (Storage* storage : launches[dispatch]->storages) {
      if (storage == nullptr || storage->kind > Storage::Kind::kImage) continue;
      if (last_use.insert_or_assign(storage, dispatch).second)
        by_first_use.emplace_back(storage, dispatch);
    }
  }
  std::vector<Shared> slots;
  for (const auto& [storage, dispatch] : by_first_use) {
    Shared* slot = best_slot(slots, *storage, dispatch, device);
    if (slot == nullptr) slot = &slots.emplace_back(Shared{*storage});
    slot->size.width = std::max(slot->size.width, storage->width);
    slot->size.height = std::max(slot->size.height, storage->height);
    slot->busy_until = last_use[storage];
    slot->users.push_back(storage);
  }

  // Numbering them by size makes the large slots of different plans the same ones.
  std::multimap<int64_t, Shared*> by_size;
  for (Shared& slot : slots) by_size.emplace(-area(slot.size), &slot);
  std::array<size_t, 3> counts{};
  std::vector<Storage> sizes;
  for (const auto& [size, slot] : by_size) {
    slot->size.index = counts[class_of(slot->size)]++;
    for (Storage* user : slot->users) user->index = slot->size.index;
    sizes.push_back(slot->size);
  }
  return sizes;
}

WorkspaceUser::WorkspaceUser(Workspace& workspace) : workspace_(workspace) {
  workspace.users_.push_back(this);
}

WorkspaceUser::~WorkspaceUser() { std::erase(workspace_.users_, this); }

void Workspace::next_generation() {
  ++generation_;
  for (WorkspaceUser* user : users_) user->let_go_of_memory();
}

void Workspace::grow(Slot& slot, const Storage& wanted) {
  const int64_t most_wanted = std::max(slot.most_wanted, area(wanted));
  int64_t width = std::max(slot.width, wanted.width);
  int64_t height = std::max(slot.height, wanted.height);
  if (width * height >
      std::min(kMaxSlotWaste * most_wanted, largest_area(wanted, target_.device))) {
    width = wanted.width;
    height = wanted.height;
  }
  next_generation();
  slot = {};  // first, so that the old and the new are never both there
  slot = {width, height, most_wanted,
          wanted.is_image() ? target_.context->make_image(wanted.dtype, width, height)
                            : target_.context->make_buffer(width)};
}

void Workspace::reserve(std::span<const Storage> slots, int64_t input_bytes, int64_t output_bytes) {
  for (const Storage& wanted : slots) {
    std::vector<Slot>& list = slots_[class_of(wanted)];
    list.resize(std::max(list.size(), wanted.index + 1));
    Slot& slot = list[wanted.index];
    if (slot.width < wanted.width || slot.height < wanted.height) grow(slot, wanted);
  }
  ++generation_;  // in case one of the two fails after it has let go of its buffer
  const bool new_inputs = inputs->reserve(input_bytes);
  const bool new_outputs = outputs->reserve(output_bytes);
  if (new_outputs) clear_status();
  --generation_;
  if (new_inputs || new_outputs) next_generation();
}

void* Workspace::slot(const Storage& storage) const {
  return slots_[class_of(storage)][storage.index].memory.get();
}

void Workspace::clear_status() {
  static constexpr Status kClear{};
  try {
    outputs->write(0, std::as_bytes(std::span(kClear)));
    queue_.finish("clear the status");
  } catch (...) {
    release();  // or the next run would take what is there for a report
    throw;
  }
}

int64_t Workspace::bytes() const {
  int64_t total = inputs->bytes() + outputs->bytes();
  for (size_t kind = 0; kind < slots_.size(); ++kind) {
    for (const Slot& slot : slots_[kind]) total += slot.width * slot.height * kUnitBytes[kind];
  }
  return total;
}

void Workspace::release() {
  slots_ = {};
  inputs->release();
  outputs->release();
  next_generation();
}

}  // namespace skiff::gpu
