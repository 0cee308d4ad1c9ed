// The loop of a depthwise strip on NEON, in an order that suits every core.
//
// It goes tap by tap, so that a sum rests for a whole strip between its multiplies. One load or
// other instruction follows each multiply, and the last ones of a kernel row already start the
// next. Volatile assembly keeps that order, and leaves the registers to the compiler.
#pragma once

#include "cpu/simd/simd.h"

namespace skiff::cpu::SKIFF_ISA {

template <int kWidth>
inline constexpr bool kHasScheduledStrip = kWidth >= 3;

/// What goes where in a kernel row. Slot s holds multiply s; one below 0 is in the row before.
template <int kWidth, int kStride, int kPixels>
struct StripSchedule {
  static_assert(kWidth % 2 == 1 && kStride <= 2);
  static constexpr int kColumns = (kPixels - 1) * kStride + kWidth;
  static constexpr int kSlots = kWidth * kPixels;
  /// Operands are the columns, and then the taps.
  static constexpr int kOperands = kColumns + kWidth;
  static constexpr int kFirstLoad = -6;

  /// Taps that share columns come together, which keeps few of those in registers.
  static constexpr int tap_at(int slot) {
    const int step = slot / kPixels * kStride;
    return step < kWidth ? step : step - kWidth;
  }
  static constexpr int column_at(int slot) { return slot % kPixels * kStride + tap_at(slot); }

  /// The operand that a slot loads, or -1. They come in the order of their use, and no sooner than
  /// two strips before it.
  static constexpr int load_at(int wanted) {
    bool is_loaded[kOperands] = {};
    int next = kFirstLoad;
    for (int slot = 0; slot < kSlots; ++slot) {
      const int operands[] = {kColumns + tap_at(slot), column_at(slot)};
      for (const int operand : operands) {
        if (is_loaded[operand]) continue;
        is_loaded[operand] = true;
        if (next < slot - 2 * kPixels) next = slot - 2 * kPixels;
        if (next++ == wanted) return operand;
      }
    }
    return -1;
  }

  static constexpr int last_load() {
    int slot = kSlots;
    while (load_at(slot) < 0) --slot;
    return slot;
  }
};

/// Adds whole kernel rows to a strip's sums. Only its outermost kBorder columns may be padding.
template <int kWidth, int kStride, int kPixels>
class ScheduledStrip {
  using Schedule = StripSchedule<kWidth, kStride, kPixels>;
  static constexpr int kBorder = kWidth / 2;
  static constexpr int kColumns = Schedule::kColumns;
  static constexpr int kSlots = Schedule::kSlots;
  /// Inner columns are reached from two pointers, which halves the registers for their offsets.
  static constexpr int kHalf = (kColumns - 2 * kBorder + 1) / 2;
  static constexpr int kLead = 12;

 public:
  /// `inside` has a bit for each column that exists.
  SKIFF_INLINE static bool covers(uint32_t inside) {
    constexpr uint32_t kInner = (1U << (kColumns - kBorder)) - (1U << kBorder);
    return (inside & kInner) == kInner;
  }

  SKIFF_INLINE ScheduledStrip(Index pixel_stride, uint32_t inside)
      : pixel_bytes_(pixel_stride * Index{sizeof(float)}), inside_(inside) {
    SKIFF_UNROLL for (int column = 0; column < kColumns; ++column) {
      // Padding loads a column that exists, and is then not multiplied.
      const bool exists = !is_border(column) || (inside >> column & 1) != 0;
      offsets_[column] = exists ? (column - kBorder) * pixel_bytes_ : 0;
    }
  }

  /// For at least one row. The strip's first column is `start` floats into each.
  SKIFF_INLINE void add(Vec (&sums)[kPixels], const float* const* rows, const float* const* end,
                        Index start, const float* weights) const {
    State state;
    state.rows = rows;
    state.start = start * Index{sizeof(float)} + kBorder * pixel_bytes_;
    state.weights = weights;
    asm volatile("" ::: "memory");  // the loads below do not say what they read
    prepare_from<-kLead>(state);
    for (;;) {
      multiply<0, kSlots - kLead, false>(sums, state);
      if (state.rows == end) break;
      multiply<kSlots - kLead, kSlots, true>(sums, state);
    }
    multiply<kSlots - kLead, kSlots, false>(sums, state);
    asm volatile("" ::: "memory");
  }

 private:
  struct State {
    const float* const* rows;  // the next
    Index start;
    const float* weights;
    const float* row;
    const float* halves[2];
    Vec operands[Schedule::kOperands];
  };

  static constexpr bool is_border(int column) {
    return column < kBorder || column + kBorder >= kColumns;
  }

  template <int kOperand>
  SKIFF_INLINE void load_operand(State& state) const {
    Vec& x = state.operands[kOperand];
    if constexpr (kOperand >= kColumns) {
      constexpr int kAt = (kOperand - kColumns) * int{sizeof(Vec)};
      asm volatile("ldr %q0, [%1, %2]" : "=w"(x) : "r"(state.weights), "i"(kAt));
    } else {
      constexpr int kSide = !is_border(kOperand) && kOperand >= kBorder + kHalf ? 1 : 0;
      constexpr int kColumn = kOperand - kSide * kHalf;
      if constexpr (kColumn == kBorder) {
        asm volatile("ldr %q0, [%1]" : "=w"(x) : "r"(state.halves[kSide]));
      } else {
        asm volatile("ldr %q0, [%1, %2]"
                     : "=w"(x)
                     : "r"(state.halves[kSide]), "r"(offsets_[kColumn]));
      }
    }
  }

  /// What a slot does beside its multiply.
  template <int kSlot>
  SKIFF_INLINE void accompany(State& state) const {
    if constexpr (constexpr int kOperand = Schedule::load_at(kSlot); kOperand >= 0) {
      load_operand<kOperand>(state);
    } else if constexpr (kSlot == -kLead) {
      asm volatile("ldr %0, [%1], 8" : "=r"(state.row), "+r"(state.rows));
    } else if constexpr (kSlot == Schedule::kFirstLoad - 2) {
      asm volatile("add %0, %1, %2" : "=r"(state.halves[0]) : "r"(state.row), "r"(state.start));
    } else if constexpr (kSlot == Schedule::kFirstLoad - 1) {
      asm volatile("add %0, %1, %2"
                   : "=r"(state.halves[1])
                   : "r"(state.halves[0]), "r"(offsets_[kBorder + kHalf]));
    }
  }

  template <int kSlot>
  SKIFF_INLINE void prepare_from(State& state) const {
    accompany<kSlot>(state);
    if constexpr (kSlot + 1 < 0) prepare_from<kSlot + 1>(state);
  }

  template <int kSlot, int kEnd, bool kStartsNextRow>
  SKIFF_INLINE void multiply(Vec (&sums)[kPixels], State& state) const {
    constexpr int kColumn = Schedule::column_at(kSlot);
    constexpr int kTap = kColumns + Schedule::tap_at(kSlot);
    Vec& sum = sums[kSlot % kPixels];
    const Vec value = state.operands[kColumn];
    const Vec tap = state.operands[kTap];
    if constexpr (is_border(kColumn)) {
      asm volatile("tbz %w3, %4, 1f\n\tfmla %0.4s, %1.4s, %2.4s\n1:"
                   : "+w"(sum)
                   : "w"(value), "w"(tap), "r"(inside_), "i"(kColumn));
    } else {
      asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(value), "w"(tap));
    }
    accompany<kSlot>(state);
    if constexpr (kStartsNextRow) {
      if constexpr (kSlot - kSlots == Schedule::kFirstLoad - 2) {
        asm volatile("add %0, %0, %1" : "+r"(state.weights) : "i"(kWidth * sizeof(Vec)));
      }
      accompany<kSlot - kSlots>(state);
    }
    if constexpr (kSlot + 1 < kEnd) multiply<kSlot + 1, kEnd, kStartsNextRow>(sums, state);
  }

  // The pointers move on only after the row's last load.
  static_assert(Schedule::last_load() <= kSlots + Schedule::kFirstLoad - 2);

  Index pixel_bytes_;
  uint32_t inside_;
  Index offsets_[kColumns];
};

}  // namespace skiff::cpu::SKIFF_ISA
