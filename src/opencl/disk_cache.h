// Compiled programs and tunings, kept between processes.
//
// Each entry is a file of its own, named by its key, written by rename and sealed by a checksum, so
// processes need no lock. Every key covers the device and its driver's version. Whatever goes
// wrong, the entry is simply missing: nothing here throws.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "opencl/device.h"

namespace skiff::opencl {

class DiskCache {
 public:
  /// With an empty `folder`, nothing is kept.
  DiskCache(const std::string& folder, const Device& device);

  bool enabled() const { return !folder_.empty(); }
  /// Differs between folders, devices and drivers.
  uint64_t identity() const;

  std::optional<std::string> read(uint64_t key) const;
  void write(uint64_t key, std::string_view content) const;
  /// Removes the oldest entries of a cache that has grown past its limit.
  void prune() const;

 private:
  std::string path_of(uint64_t key) const;
  uint64_t checksum(uint64_t key, std::string_view content) const;

  std::string folder_;
  uint64_t device_hash_;
};

}  // namespace skiff::opencl
