// The accelerator's registers and descriptors, as docs/fpga-hardware.md defines them.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "ir/integers.h"

namespace skiff::fpga {

static_assert(std::endian::native == std::endian::little, "descriptors are written as they lie");

namespace reg {

enum : uint32_t {
  kId = 0x00,
  kLanes = 0x04,
  kScratchBytes = 0x08,
  kSums = 0x10,
  kLine = 0x14,
  kControl = 0x20,
  kStatus = 0x24,
  kIrqEnable = 0x28,
  kTimeout = 0x2C,
  kBaseLow = 0x30,
  kBaseHigh = 0x34,
  kSize = 0x38,
  kRingAddress = 0x3C,
  kRingEntries = 0x40,
  kRingHead = 0x44,
  kRingTail = 0x48,
  kTransfers = 0x50,
  kComputes = 0x54,
  kWordsRead = 0x58,
  kWordsWritten = 0x5C,
  kCycles = 0x60,  ///< the first of the Counters
  kArrayCycles = 0x64,
  kStampIndex = 0x74,
  kStamp = 0x80,
};

inline constexpr uint32_t kKnownId = 0x534B4601;
inline constexpr uint32_t kClearDone = 1, kAbort = 2;  ///< of kControl
inline constexpr uint32_t kBusy = 1, kDone = 2;        ///< of kStatus

}  // namespace reg

/// The parameters that a program depends on.
struct Geometry {
  int64_t lanes = 0;  ///< the bytes in a word
  int64_t scratch_bytes = 0;
  int64_t sums = 0;
  int64_t line = 0;
};

struct Counters {
  uint32_t cycles = 0;
  uint32_t array_cycles = 0;
  uint32_t filter_stalls = 0;
  uint32_t queue_stalls = 0;
};
inline constexpr int64_t kMaxStamps = 512;

enum class Mode : uint8_t { kDense, kDepthwise, kIdentity };
/// The side of the window that a depthwise pass covers.
inline constexpr int64_t kWindowSide = 3;
/// After a block's tiles: the bytes of each lane's bias and scale.
inline constexpr int64_t kParameterWords = 7;
/// The words that a wide result takes.
inline constexpr int64_t kWideWords = 4;
inline constexpr int64_t kMaxStride = 255;  ///< and dilation
/// Coordinates have 16 bits and a sign. This bounds padding and tiles, so that sums of both fit.
inline constexpr int64_t kMaxCells = 8192;
inline constexpr int64_t kMaxCount = 0xFFFF;
inline constexpr int64_t kMaxWords = 0xFFFFFF;

/// 32 fields. The first two are the operation, and how many of the other queue must have finished.
using Descriptor = std::array<uint32_t, 32>;

namespace flag {

enum : uint32_t {
  kLoad = 1,
  kStore = 2,
  kCompute = 3,
  kModeUnit = 1 << 4,
  kMax = 1 << 6,
  kReduce = 1 << 7,
  kWide = 1 << 8,
  kAdd = 1 << 9,
  kMultiply = 2 << 9,
  kLookup = 1 << 11,
  kLoadTable = 1 << 12,
  kStamp = 1 << 13,
  kHalveX = 1 << 14,
  kHalveY = 1 << 15,
  kPadUnit = 1 << 16,
};

}  // namespace flag

constexpr uint32_t pack_halves(int64_t low, int64_t high) {
  return static_cast<uint32_t>((low & 0xFFFF) | (high & 0xFFFF) << 16);
}
constexpr uint32_t pack_bytes(int64_t first, int64_t second, int64_t third = 0, int64_t last = 0) {
  return pack_halves((first & 0xFF) | (second & 0xFF) << 8, (third & 0xFF) | (last & 0xFF) << 8);
}
constexpr uint32_t pack_bounds(QuantizedBounds bounds) {
  return pack_bytes(bounds.zero, bounds.min, bounds.max);
}
constexpr uint32_t pack_scale(FixedPointMultiplier scale) {
  return static_cast<uint32_t>((scale.multiplier & 0x3FFFF) | scale.shift << 18);
}

}  // namespace skiff::fpga
