#include "fpga/driver/driver.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/hash.h"
#include "base/math.h"

namespace skiff::fpga {
namespace {

constexpr int64_t kPage = 4096;
/// Offsets have 32 bits.
constexpr int64_t kMostBufferBytes = (int64_t{1} << 32) - kPage;
constexpr uint64_t kBusBytes = uint64_t{1} << 40;
constexpr int64_t kMostScratchBytes = 1 << 24;
/// A multiple of a descriptor, a cache line and the longest burst.
constexpr int64_t kConstantAlignment = 256;

/// The accelerator ends a run by itself after this many cycles without progress: 1 ms or so.
constexpr uint32_t kTimeoutCycles = 1 << 18;
/// The host looks at it this often, and gives up after so many looks that show no change.
constexpr int64_t kCyclesPerLook = 1 << 13;
constexpr int kPatience = 256;

constexpr const char* kFaults[] = {"a bad descriptor",
                                   "an address outside its buffer",
                                   "an address outside its scratchpad",
                                   "a bus error on a read",
                                   "a bus error on a write",
                                   "a hang: it made no progress",
                                   "an abort",
                                   "a bad descriptor: its filters have another length"};

[[noreturn]] void fail_for_room(int64_t bytes, int64_t size) {
  fail("the FPGA's buffer of {} bytes has no room for {} more; make the u-dma-buf larger", size,
       bytes);
}

bool is_possible(const Geometry& geometry) {
  const int64_t lanes = geometry.lanes;
  return (lanes == 4 || lanes == 8 || lanes == 16 || lanes == 32) && geometry.scratch_bytes > 0 &&
         geometry.scratch_bytes <= kMostScratchBytes && geometry.sums > 0 &&
         geometry.line >= kWindowSide;
}

}  // namespace

Driver::Driver(std::unique_ptr<Transport> transport) : transport_(std::move(transport)) {
  const uint32_t id = transport_->read(reg::kId);
  require(id == reg::kKnownId,
          "the FPGA's ID is 0x{:08x}, and not 0x{:08x}: load Skiff's bitstream", id, reg::kKnownId);
  geometry_ = {transport_->read(reg::kLanes), transport_->read(reg::kScratchBytes),
               transport_->read(reg::kSums), transport_->read(reg::kLine)};
  require(is_possible(geometry_), "the FPGA reports sizes that no build of Skiff's bitstream has");
  size_ = std::min<int64_t>(std::ssize(transport_->buffer()) / kPage * kPage, kMostBufferBytes);
  const uint64_t address = transport_->bus_address();
  require(address % kPage == 0 && address <= kBusBytes - size_,
          "the FPGA's buffer must start on a page, and lie below 2^40");
  settle();  // a process may have died in the middle of a run
}

void Driver::settle() {
  for (int look = 0; (transport_->read(reg::kStatus) & reg::kBusy) != 0; ++look) {
    require(look < kPatience,
            "the FPGA's memory bus does not answer; if that lasts, load the bitstream again");
    if (look == 0) transport_->write(reg::kControl, reg::kAbort);
    transport_->write(reg::kControl, reg::kClearDone);
    transport_->wait(kCyclesPerLook);
  }
}

uint32_t Driver::progress() {
  uint32_t sum = 0;
  for (const uint32_t counter :
       {reg::kTransfers, reg::kComputes, reg::kWordsRead, reg::kWordsWritten, reg::kArrayCycles}) {
    sum += transport_->read(counter);
  }
  return sum;
}

void Driver::start(const Ring& ring) {
  const auto base = static_cast<int64_t>(transport_->bus_address());
  const std::pair<uint32_t, int64_t> settings[] = {
      {reg::kControl, reg::kClearDone},      {reg::kBaseLow, base},
      {reg::kBaseHigh, base >> 32},          {reg::kSize, size_},
      {reg::kTimeout, kTimeoutCycles},       {reg::kRingAddress, ring.offset},
      {reg::kRingEntries, ring.entries + 1}, {reg::kRingHead, 0},
      {reg::kRingTail, ring.entries},        {reg::kIrqEnable, 1}};
  for (const auto& [address, value] : settings) {
    transport_->write(address, static_cast<uint32_t>(value));
  }
}

/// Returns the last status. It lacks kDone if the run was cancelled or stands still.
uint32_t Driver::await(const Cancellation& cancelled) {
  uint32_t status = 0;
  uint32_t last_progress = 0;
  int idle_looks = 0;
  while (!cancelled && idle_looks < kPatience) {
    transport_->wait(kCyclesPerLook);
    status = transport_->read(reg::kStatus);
    if ((status & reg::kDone) != 0) break;
    const uint32_t now = progress();
    idle_looks = now == last_progress ? idle_looks + 1 : 0;
    last_progress = now;
  }
  return status;
}

bool Driver::run(const Ring& ring, const Cancellation& cancelled) {
  settle();
  if (has_failed_) restore_constants();
  has_failed_ = true;  // on every way out but the last
  start(ring);
  const uint32_t status = await(cancelled);
  if ((status & reg::kDone) == 0) {
    transport_->write(reg::kControl, reg::kAbort);
    require(static_cast<bool>(cancelled),
            "the FPGA hangs, and does not report it: is its clock running?");
    return false;
  }
  transport_->write(reg::kControl, reg::kClearDone);
  const int64_t transfers = transport_->read(reg::kTransfers);
  const int64_t computes = transport_->read(reg::kComputes);
  if (const uint32_t code = status >> 8; code != 0) {
    fail("the FPGA stopped with {} (error {}), after {} transfers and {} computations",
         code <= std::size(kFaults) ? kFaults[code - 1] : "an unknown fault", code, transfers,
         computes);
  }
  require(transfers + computes == ring.entries, "the FPGA ended its run after {} of {} descriptors",
          transfers + computes, ring.entries);
  has_failed_ = false;
  return true;
}

void Driver::restore_constants() {
  for (const auto& [offset, constant] : constants_) {
    std::memcpy(&transport_->buffer()[offset], constant.content.data(), constant.content.size());
    transport_->to_device({offset, std::ssize(constant.content)});
  }
}

Counters Driver::read_counters(uint32_t first) {
  return {transport_->read(first), transport_->read(first + 4), transport_->read(first + 8),
          transport_->read(first + 12)};
}

Counters Driver::stamp(int64_t index) {
  transport_->write(reg::kStampIndex, static_cast<uint32_t>(index));
  return read_counters(reg::kStamp);
}

/// The highest gap.
int64_t Driver::find_room(int64_t bytes) const {
  const int64_t needed = round_up(bytes, kConstantAlignment);
  int64_t end = size_;
  for (auto below = constants_.rbegin(); below != constants_.rend(); ++below) {
    if (below->first + std::ssize(below->second.content) <= end - needed) break;
    end = below->first;
  }
  int64_t floor = 0;
  for (const int64_t arena : arenas_) floor = std::max(floor, arena);
  if (end - needed < floor) fail_for_room(bytes, size_);
  return end - needed;
}

Lease::~Lease() {
  const std::lock_guard lock(driver_.mutex_);
  for (const int64_t offset : offsets_) {
    if (--driver_.constants_[offset].users == 0) driver_.constants_.erase(offset);
  }
  std::vector<int64_t>& all = driver_.arenas_;
  for (const int64_t arena : arenas_) all.erase(std::find(all.begin(), all.end(), arena));
}

void Lease::reserve_arena(int64_t bytes) {
  const std::lock_guard lock(driver_.mutex_);
  const auto& constants = driver_.constants_;
  if (bytes > (constants.empty() ? driver_.size_ : constants.begin()->first)) {
    fail_for_room(bytes, driver_.size_);
  }
  driver_.arenas_.push_back(bytes);
  arenas_.push_back(bytes);
}

int64_t Lease::store(Bytes bytes) {
  const uint64_t hash = hash_bytes(bytes);
  const std::lock_guard lock(driver_.mutex_);
  std::byte* buffer = driver_.transport_->buffer().data();
  auto& constants = driver_.constants_;
  auto found = std::find_if(constants.begin(), constants.end(), [&](const auto& entry) {
    return entry.second.hash == hash && as_text(entry.second.content) == as_text(bytes);
  });
  if (found == constants.end()) {
    const Extent room{driver_.find_room(std::ssize(bytes)), std::ssize(bytes)};
    driver_.settle();
    std::memcpy(buffer + room.offset, bytes.data(), bytes.size());
    driver_.transport_->to_device(room);
    found =
        constants.emplace(room.offset, Driver::Constant{{bytes.begin(), bytes.end()}, hash}).first;
  }
  offsets_.push_back(found->first);
  ++found->second.users;
  return found->first;
}

}  // namespace skiff::fpga
