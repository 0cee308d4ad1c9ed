// The loop of every product of bytes on tile registers. `Tiles` is simd/amx.h's, or a test's
// stand-in for it.
//
// Two tiles of rows meet two of columns, which makes a square of sums. Tiles multiply so fast that
// finishing a square can take longer than making it, but other units do that. So a square waits
// in L1, and a few of its rows are finished behind each step of the next.
#pragma once

#include "cpu/kernels/int8/kernels.h"
#include "cpu/simd/int8.h"

namespace skiff::cpu::SKIFF_ISA {

inline constexpr int kTileHeight = 16;
inline constexpr int kTileStepBytes = 64;
inline constexpr int kSquareRows = 2 * kTileHeight;
inline constexpr int kSquareColumns = 2 * kLanes;
/// A block of deeper weights cannot stay in L1 beside the rows. Streaming it past them instead
/// takes about 5% off such layers on a Xeon (model 207).
inline constexpr int64_t kMostResidentDepth = 448;

/// A tile loads evenly spaced rows. Where it goes on into the next line of an image, some of them
/// are windows over the edge, whose sums are made but never used.
struct RowTile {
  /// As many rows as fit, from `first` on. Where there is room before them, the tile ends with
  /// the last, and so reads nothing after it.
  SKIFF_INLINE RowTile(const Int8GemmLhs& a, int64_t first, int64_t end) {
    if (first == end) return;
    const int64_t* rows = a.rows + first;
    offset = rows[0];
    constexpr int kLast = kTileHeight - 1;
    if (end - first > kLast && rows[kLast] == offset + kLast * a.row_step) {
      used = (1U << kTileHeight) - 1;
      count = kTileHeight;
      return;
    }
    int spare = 0;
    for (int i = 0; i < kTileHeight && first + count < end; ++i) {
      if (rows[count] != offset + i * a.row_step) continue;
      used |= 1U << i;
      ++count;
      spare = kLast - i;
    }
    if (offset < spare * a.row_step) return;
    offset -= spare * a.row_step;
    used <<= spare;
  }

  int64_t offset = 0;
  uint32_t used = 0;  ///< a bit for each of its rows
  int64_t count = 0;
};

/// What is left to finish of a square.
struct Square {
  /// The sums of the first row among `rows`, or of any row if there is none.
  SKIFF_INLINE const int32_t* first_of(uint32_t rows) const {
    return sums + __builtin_ctz(rows | 1U << (kSquareRows - 1)) * kSquareColumns;
  }
  SKIFF_INLINE void drop_row() {
    used &= used - 1;
    ++row;
  }

  const int32_t* sums = nullptr;
  uint32_t used = 0;
  int64_t row = 0;  ///< in the block
  int64_t column = 0;
};

/// A right operand, in panels that are stored [k-group][kWidth].
template <int kWidth, bool kUnsigned>
struct TilePanels {
  static constexpr int64_t kStride = kWidth * kKGroupBytes;
  static constexpr bool kIsUnsigned = kUnsigned;

  SKIFF_INLINE const std::byte* at(int64_t column) const {
    return static_cast<const std::byte*>(data) + column / kWidth * panel_bytes +
           column % kWidth * kKGroupBytes;
  }

  const void* data;
  int64_t panel_bytes;
  int64_t columns;
  /// Prefetched behind the arithmetic.
  const std::byte* next;
  int64_t next_bytes;
};

/// The operands of a square. It may lack its lower tile of rows, or its second of columns.
struct SquareOperands {
  const std::byte* upper;
  const std::byte* lower;
  const std::byte* first;
  const std::byte* second;
};

template <class Tiles, int kTile>
SKIFF_INLINE void load_columns(const std::byte* from, int64_t stride, bool streams) {
  streams ? Tiles::template stream<kTile>(from, stride) : Tiles::template load<kTile>(from, stride);
}

/// One step, from `depth` bytes into the rows and `line` bytes into the panels. Tiles are not
/// renamed, so each load comes as late as it can, when the last product with that tile is done.
template <class Tiles, class Panels>
SKIFF_INLINE void add_tile_step(const SquareOperands& from, int64_t row_step, int64_t depth,
                                int64_t line, bool streams) {
  Tiles::template load<4>(from.upper + depth, row_step);
  load_columns<Tiles, 6>(from.first + line, Panels::kStride, streams);
  Tiles::template dot<0, 4, 6, Panels::kIsUnsigned>();
  if (from.second != nullptr) {
    load_columns<Tiles, 7>(from.second + line, Panels::kStride, streams);
    Tiles::template dot<1, 4, 7, Panels::kIsUnsigned>();
  }
  if (from.lower == nullptr) return;
  Tiles::template load<5>(from.lower + depth, row_step);
  Tiles::template dot<2, 5, 6, Panels::kIsUnsigned>();
  if (from.second != nullptr) Tiles::template dot<3, 5, 7, Panels::kIsUnsigned>();
}

template <class Tiles, int kTile = 0>
SKIFF_INLINE void store_and_clear_square(const SquareOperands& from, int32_t* sums) {
  if ((kTile % 2 == 0 || from.second != nullptr) && (kTile < 2 || from.lower != nullptr)) {
    Tiles::template store<kTile>(
        sums + kTile / 2 * kTileHeight * kSquareColumns + kTile % 2 * kLanes, 2 * sizeof(Ints));
    Tiles::template zero<kTile>();
  }
  if constexpr (kTile < 3) store_and_clear_square<Tiles, kTile + 1>(from, sums);
}

/// finisher.take<kVectors>(square, turns) finishes four vectors of sums in each turn.
template <class Tiles, class Panels, class Finisher>
SKIFF_INLINE void multiply_squares(const Int8GemmLhs a, int64_t rows, const Panels b,
                                   const Finisher& finisher) {
  const int64_t columns = b.columns;
  assert(rows > 0 && columns > 0 && a.row_step > 0 && a.run_bytes % kKGroupBytes == 0);
  int64_t run_steps = (a.run_bytes + kTileStepBytes - 1) / kTileStepBytes;
  while (a.run_bytes % (run_steps * kKGroupBytes) != 0) ++run_steps;
  const int64_t step_bytes = a.run_bytes / run_steps;
  Tiles::configure(step_bytes);  // which clears them

  const auto finish = [&](Square& square, int64_t turns) SKIFF_LAMBDA {
    if (square.used == 0) return;
    columns - square.column > kLanes ? finisher.template take<2>(square, turns)
                                     : finisher.template take<1>(square, turns);
  };
  const int64_t steps = a.run_count * run_steps;
  const int64_t turns = (kSquareRows / 2 + steps - 1) / steps;
  const int64_t squares = ((rows - 1) / kSquareRows + 1) * ((columns - 1) / kSquareColumns + 1);
  const int64_t step_lines = b.next_bytes / kLineBytes / (squares * steps) + 1;
  const bool streams = steps * step_bytes > kMostResidentDepth;
  int64_t prefetched = 0;

  alignas(kLineBytes) int32_t sums[kSquareRows * kSquareColumns];
  Square finishing;
  for (int64_t row = 0; row < rows;) {
    const RowTile upper(a, row, rows);
    const RowTile lower(a, row + upper.count, rows);
    for (int64_t column = 0; column < columns; column += kSquareColumns) {
      const SquareOperands from{a.data + upper.offset,
                                lower.count > 0 ? a.data + lower.offset : nullptr, b.at(column),
                                columns - column > kLanes ? b.at(column + kLanes) : nullptr};
      for (int64_t run = 0, line = 0; run < a.run_count; ++run) {
        for (int64_t k = 0; k < a.run_bytes;
             k += step_bytes, line += step_bytes * (Panels::kStride / kKGroupBytes)) {
          add_tile_step<Tiles, Panels>(from, a.row_step, a.runs[run] + k, line, streams);
          for (int64_t i = 0; i < step_lines && prefetched < b.next_bytes;
               ++i, prefetched += kLineBytes) {
            __builtin_prefetch(b.next + prefetched, 0, 2);
          }
          finish(finishing, turns);
        }
      }
      store_and_clear_square<Tiles>(from, sums);
      finishing = {sums, upper.used | lower.used << kTileHeight, row, column};
    }
    row += upper.count + lower.count;
  }
  Tiles::release();
  finish(finishing, kSquareRows);
}

}  // namespace skiff::cpu::SKIFF_ISA
