#include "gpu/workspace.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

namespace skiff::opencl {
namespace {

constexpr int64_t kUnitBytes[] = {1, 8, 16};
/// An image that holds both a wide tensor and a tall one is mostly empty. Past this many times the
/// larger of them, it is made anew for each.
constexpr int64_t kMaxSlotWaste = 4;

size_t class_of(const Store& store) {
  return !store.is_image() ? 0 : store.dtype == DType::kFloat16 ? 1 : 2;
}

int64_t area(const Store& store) { return store.width * store.height; }

/// Of one buffer or image of this store's class.
int64_t largest_area(const Store& store, const Device& device) {
  return device.max_buffer_bytes / kUnitBytes[class_of(store)];
}

struct Shared {
  Store size;
  size_t busy_until = 0;
  std::vector<Store*> users;
};

/// The free slot that grows least, and of those the smallest; null if a new one costs less.
Shared* best_slot(std::vector<Shared>& slots, const Store& store, size_t step,
                  const Device& device) {
  Shared* best = nullptr;
  std::pair<int64_t, int64_t> least{area(store), 0};
  for (Shared& slot : slots) {
    if (class_of(slot.size) != class_of(store) || slot.busy_until >= step) continue;
    const int64_t grown =
        std::max(slot.size.width, store.width) * std::max(slot.size.height, store.height);
    const std::pair cost{grown - area(slot.size), grown};
    if (cost < least && grown <= largest_area(store, device)) {
      least = cost;
      best = &slot;
    }
  }
  return best;
}

}  // namespace

std::vector<Store> assign_slots(std::span<const Launch* const> launches, const Device& device) {
  std::map<Store*, size_t> last_step;
  std::vector<std::pair<Store*, size_t>> by_first_step;
  for (size_t step = 0; step < launches.size(); ++step) {
    for (Store* store : launches[step]->stores) {
      if (store == nullptr || store->kind > Store::Kind::kImage) continue;
      if (last_step.insert_or_assign(store, step).second) by_first_step.emplace_back(store, step);
    }
  }
  std::vector<Shared> slots;
  for (const auto& [store, step] : by_first_step) {
    Shared* slot = best_slot(slots, *store, step, device);
    if (slot == nullptr) slot = &slots.emplace_back(Shared{*store});
    slot->size.width = std::max(slot->size.width, store->width);
    slot->size.height = std::max(slot->size.height, store->height);
    slot->busy_until = last_step[store];
    slot->users.push_back(store);
  }

  // Numbering them by size makes the large slots of different plans the same ones.
  std::multimap<int64_t, Shared*> by_size;
  for (Shared& slot : slots) by_size.emplace(-area(slot.size), &slot);
  std::array<size_t, 3> counts{};
  std::vector<Store> sizes;
  for (const auto& [size, slot] : by_size) {
    slot->size.index = counts[class_of(slot->size)]++;
    for (Store* user : slot->users) user->index = slot->size.index;
    sizes.push_back(slot->size);
  }
  return sizes;
}

bool Staging::reserve(int64_t bytes) {
  if (bytes <= size_) return false;
  release();
  const Context& context = *target_.context;
  const Transfer transfer = target_.family().transfer;
  const cl_mem_flags host_memory = CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR;
  buffer_ =
      context.make_buffer(transfer == Transfer::kMapped ? host_memory : CL_MEM_READ_WRITE, bytes);
  if (transfer == Transfer::kPinned) {
    pinned_ = context.make_buffer(host_memory, bytes);
    pinned_bytes_ = map(pinned_.get(), CL_MAP_READ | CL_MAP_WRITE, 0, bytes);
  }
  size_ = bytes;
  return true;
}

void Staging::release() {
  const auto give_up = [&](cl_mem buffer, std::byte* part) {
    if (part == nullptr) return;
    // A failure here cannot be mended, and the buffer goes either way.
    target_.driver().clEnqueueUnmapMemObject(queue_, buffer, part, 0, nullptr, nullptr);
    target_.driver().clFinish(queue_);
  };
  give_up(pinned_.get(), std::exchange(pinned_bytes_, nullptr));
  give_up(buffer_.get(), std::exchange(mapped_, nullptr));
  pinned_.reset();
  buffer_.reset();
  mirror_ = {};
  size_ = 0;
}

int64_t Staging::bytes() const { return size_ * (pinned_ ? 2 : 1) + std::ssize(mirror_); }

std::byte* Staging::map(cl_mem buffer, cl_map_flags flags, int64_t offset, int64_t bytes) {
  cl_int status = CL_SUCCESS;
  void* start = target_.driver().clEnqueueMapBuffer(
      queue_, buffer, CL_TRUE, flags, static_cast<size_t>(offset), static_cast<size_t>(bytes), 0,
      nullptr, nullptr, &status);
  check(status, "map a buffer");
  return static_cast<std::byte*>(start);
}

void Staging::unmap() {
  if (mapped_ == nullptr) return;
  check(target_.driver().clEnqueueUnmapMemObject(queue_, buffer(), mapped_, 0, nullptr, nullptr),
        "unmap a buffer");
  mapped_ = nullptr;
}

void Staging::write(int64_t offset, Bytes content) {
  if (content.empty()) return;
  const Driver& driver = target_.driver();
  if (target_.family().transfer == Transfer::kMapped) {
    mapped_ = map(buffer(), CL_MAP_WRITE_INVALIDATE_REGION, offset, std::ssize(content));
    std::memcpy(mapped_, content.data(), content.size());
    return unmap();
  }
  const void* source = pinned_bytes_ != nullptr
                           ? std::memcpy(pinned_bytes_ + offset, content.data(), content.size())
                           : content.data();
  check(driver.clEnqueueWriteBuffer(queue_, buffer(), CL_FALSE, static_cast<size_t>(offset),
                                    content.size(), source, 0, nullptr, nullptr),
        "send an input");
}

std::byte* Staging::begin_read(int64_t bytes) {
  if (target_.family().transfer == Transfer::kMapped) {
    mapped_ = map(buffer(), CL_MAP_READ, 0, bytes);
    return mapped_;
  }
  if (pinned_bytes_ == nullptr) mirror_.resize(static_cast<size_t>(size_));
  std::byte* content = pinned_bytes_ != nullptr ? pinned_bytes_ : mirror_.data();
  check(target_.driver().clEnqueueReadBuffer(
            queue_, buffer(), CL_TRUE, 0, static_cast<size_t>(bytes), content, 0, nullptr, nullptr),
        "run the model");
  return content;
}

void Staging::end_read() {
  if (mapped_ == nullptr) return;
  unmap();
  check(target_.driver().clFinish(queue_), "unmap a buffer");
}

void Workspace::grow(Slot& slot, const Store& wanted) {
  const int64_t most_wanted = std::max(slot.most_wanted, area(wanted));
  int64_t width = std::max(slot.width, wanted.width);
  int64_t height = std::max(slot.height, wanted.height);
  if (width * height >
      std::min(kMaxSlotWaste * most_wanted, largest_area(wanted, target_.device))) {
    width = wanted.width;
    height = wanted.height;
  }
  ++generation_;
  slot = {};  // first, so that the old and the new are never both there
  slot = {width, height, most_wanted,
          wanted.is_image() ? target_.context->make_image(wanted.dtype, width, height)
                            : target_.context->make_buffer(CL_MEM_READ_WRITE, width)};
}

void Workspace::reserve(std::span<const Store> slots, int64_t input_bytes, int64_t output_bytes) {
  for (const Store& wanted : slots) {
    std::vector<Slot>& list = slots_[class_of(wanted)];
    list.resize(std::max(list.size(), wanted.index + 1));
    Slot& slot = list[wanted.index];
    if (slot.width < wanted.width || slot.height < wanted.height) grow(slot, wanted);
  }
  ++generation_;  // in case one of the two fails after it has let go of its buffer
  const bool new_inputs = inputs.reserve(input_bytes);
  const bool new_outputs = outputs.reserve(output_bytes);
  if (new_outputs) clear_status();
  if (!new_inputs && !new_outputs) --generation_;
}

cl_mem Workspace::slot(const Store& store) const {
  return slots_[class_of(store)][store.index].memory.get();
}

void Workspace::clear_status() {
  static constexpr Status kClear{};
  try {
    outputs.write(0, std::as_bytes(std::span(kClear)));
    check(target_.driver().clFinish(queue_), "clear the status");
  } catch (...) {
    release();  // or the next run would take what is there for a report
    throw;
  }
}

int64_t Workspace::bytes() const {
  int64_t total = inputs.bytes() + outputs.bytes();
  for (size_t kind = 0; kind < slots_.size(); ++kind) {
    for (const Slot& slot : slots_[kind]) total += slot.width * slot.height * kUnitBytes[kind];
  }
  return total;
}

void Workspace::release() {
  slots_ = {};
  inputs.release();
  outputs.release();
  ++generation_;
}

}  // namespace skiff::opencl
