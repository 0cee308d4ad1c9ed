// The driver: shares out the buffer, rings the doorbell, and turns faults into errors.
//
// All predictors of a process share one accelerator. Maps lie in an arena at the start of the
// buffer, which belongs to whoever holds the mutex. Filters and programs fill it from the end.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "backend/cancellation.h"
#include "base/file.h"
#include "fpga/driver/transport.h"
#include "fpga/hardware.h"

namespace skiff::fpga {

/// A program's descriptors in the buffer.
struct Ring {
  int64_t offset = 0;
  int64_t entries = 0;
};

class Driver {
 public:
  /// Throws Error unless the transport leads to an accelerator of a known version.
  explicit Driver(std::unique_ptr<Transport> transport);

  const Geometry& geometry() const { return geometry_; }

  /// Hold it around all of the following.
  std::mutex& mutex() { return mutex_; }
  Transport& transport() { return *transport_; }

  /// Waits until the bus has finished whatever an earlier run left in flight.
  void settle();
  /// Returns false if the run was cancelled. Throws Error on a fault; the next run starts afresh.
  bool run(const Ring& ring, const Cancellation& cancelled);
  /// Of the last run.
  Counters totals() { return read_counters(reg::kCycles); }
  Counters stamp(int64_t index);

 private:
  friend class Lease;

  struct Constant {
    /// A faulty run may have written anywhere in the buffer, so there is a copy to restore from.
    std::vector<std::byte> content;
    uint64_t hash = 0;
    int users = 0;
  };

  Counters read_counters(uint32_t first);
  void restore_constants();
  void start(const Ring& ring);
  uint32_t progress();
  uint32_t await(const Cancellation& cancelled);
  int64_t find_room(int64_t bytes) const;

  std::unique_ptr<Transport> transport_;
  Geometry geometry_;
  int64_t size_ = 0;
  bool has_failed_ = false;  ///< the last run was not seen to end well
  std::mutex mutex_;
  std::map<int64_t, Constant> constants_;  ///< by offset
  std::vector<int64_t> arenas_;            ///< the size that each lease needs
};

/// One plan's share of the buffer. It takes the driver's mutex itself.
class Lease {
 public:
  explicit Lease(Driver& driver) : driver_(driver) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  /// Keeps constants out of the first `bytes`. These two throw Error when the buffer is full.
  void reserve_arena(int64_t bytes);
  /// Copies constant bytes to the device and returns their offset. Equal ones are stored once, so
  /// plans for other shapes and other predictors share their filters.
  int64_t store(Bytes bytes);

 private:
  Driver& driver_;
  std::vector<int64_t> offsets_;
  std::vector<int64_t> arenas_;
};

}  // namespace skiff::fpga
