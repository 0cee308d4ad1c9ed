// Copies are bound by memory, so these use 16-byte vectors of the baseline instruction set.
#include "cpu/movement/copy.h"

#include <array>
#include <bit>
#include <cstring>

#include "backend/movement.h"
#include "base/math.h"

namespace skiff::cpu {
namespace {

using Four = float __attribute__((vector_size(16)));

Four load(const float* from) {
  Four value;
  std::memcpy(&value, from, sizeof value);
  return value;
}
void store(float* to, Four value) { std::memcpy(to, &value, sizeof value); }
Four zip_low(Four a, Four b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); }
Four zip_high(Four a, Four b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); }

void transpose_4x4(const float* const (&rows)[4], int64_t column, float* to, int64_t stride) {
  const Four a = load(rows[0] + column);
  const Four b = load(rows[1] + column);
  const Four c = load(rows[2] + column);
  const Four d = load(rows[3] + column);
  store(to, zip_low(zip_low(a, c), zip_low(b, d)));
  store(to + stride, zip_high(zip_low(a, c), zip_low(b, d)));
  store(to + 2 * stride, zip_low(zip_high(a, c), zip_high(b, d)));
  store(to + 3 * stride, zip_high(zip_high(a, c), zip_high(b, d)));
}

/// In blocks of 4 x 4, of which the last in each direction overlaps its neighbour.
template <class RowAt>
void interleave_rows(RowAt row_at, int64_t count, int64_t length, float* out, int64_t stride) {
  if (count < 4 || length < 4) {
    for (int64_t r = 0; r < count; ++r) {
      const float* row = row_at(r);
      for (int64_t i = 0; i < length; ++i) std::memcpy(out + i * stride + r, row + i, 4);
    }
    return;
  }
  // So many output rows stay in L1 until they are complete.
  constexpr int64_t kBand = 64;
  for (int64_t band = 0; band < length; band += kBand) {
    for (int64_t next = 0; next < count; next += 4) {
      const int64_t r = std::min(next, count - 4);
      const float* rows[] = {row_at(r), row_at(r + 1), row_at(r + 2), row_at(r + 3)};
      for (int64_t start = band; start < std::min(band + kBand, length); start += 4) {
        const int64_t i = std::min(start, length - 4);
        transpose_4x4(rows, i, out + i * stride + r, stride);
      }
    }
  }
}

/// The same for planes that lie a multiple of 1 KiB apart, and so in the same few sets of L1. Four
/// of them at a time get a long run. That is 4 times as fast there, and slower elsewhere.
void split_into_planes(const float* input, int64_t input_stride, int64_t pixels, int64_t planes,
                       float* out, int64_t stride) {
  for_blocks({0, pixels}, 64, [&](Range band) {
    for (int64_t next = 0; next < planes; next += 4) {
      const int64_t plane = std::min(next, planes - 4);
      for (int64_t start = band.first; start < band.end(); start += 4) {
        const int64_t pixel = std::min(start, pixels - 4);
        const float* top = input + pixel * input_stride;
        transpose_4x4({top, top + input_stride, top + 2 * input_stride, top + 3 * input_stride},
                      plane, out + plane * stride + pixel, stride);
      }
    }
  });
}

using Sixteen = int8_t __attribute__((vector_size(16)));
using TwoHalves = int64_t __attribute__((vector_size(16)));

Sixteen zip_low(Sixteen a, Sixteen b) {
  return __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}
Sixteen zip_high(Sixteen a, Sixteen b) {
  return __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15,
                                 31);
}
Sixteen load_eight(const int8_t* from) {
  int64_t bytes = 0;
  std::memcpy(&bytes, from, sizeof bytes);
  return std::bit_cast<Sixteen>(TwoHalves{bytes, 0});
}

/// Three rounds of zipping the first half with the second.
void transpose_8x8(const int8_t* input, int64_t input_stride, int8_t* out, int64_t stride) {
  const auto pair = [=](int64_t r) {
    return zip_low(load_eight(input + r * input_stride),
                   load_eight(input + (r + 4) * input_stride));
  };
  const auto store_four = [=](int64_t first, Sixteen even, Sixteen odd) {
    const auto low = std::bit_cast<std::array<int64_t, 2>>(zip_low(even, odd));
    const auto high = std::bit_cast<std::array<int64_t, 2>>(zip_high(even, odd));
    std::memcpy(out + first * stride, low.data(), 8);
    std::memcpy(out + (first + 1) * stride, &low[1], 8);
    std::memcpy(out + (first + 2) * stride, high.data(), 8);
    std::memcpy(out + (first + 3) * stride, &high[1], 8);
  };
  const Sixteen pairs[] = {pair(0), pair(1), pair(2), pair(3)};
  store_four(0, zip_low(pairs[0], pairs[2]), zip_low(pairs[1], pairs[3]));
  store_four(4, zip_high(pairs[0], pairs[2]), zip_high(pairs[1], pairs[3]));
}

struct Axis {
  int64_t size = 1;
  int64_t from = 0;  // strides in bytes
  int64_t to = 0;
};

/// The longer axis is the inner loop, in bands that stay in L1.
template <size_t kBytes>
void copy_elements(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  if (columns.size < 8 && rows.size > columns.size) std::swap(rows, columns);
  constexpr int64_t kBand = 128;
  for (int64_t first = 0; first < columns.size; first += kBand) {
    const int64_t count = std::min(kBand, columns.size - first);
    for (int64_t row = 0; row < rows.size; ++row) {
      const std::byte* source = from + row * rows.from + first * columns.from;
      std::byte* target = to + row * rows.to + first * columns.to;
      for (int64_t i = 0; i < count; ++i)
        std::memcpy(target + i * columns.to, source + i * columns.from, kBytes);
    }
  }
}

/// Runs of `bytes` >= kPiece in pieces, the last of which overlaps its neighbour. With a `step` of
/// 0, each piece is a copy of the first. A call to memcpy would cost more than such a short run.
template <int64_t kPiece>
void copy_short_runs(const std::byte* from, std::byte* to, Axis rows, int64_t bytes, int64_t step) {
  const int64_t last = bytes - kPiece;
  for (int64_t row = 0; row < rows.size; ++row, from += rows.from, to += rows.to) {
    for (int64_t i = 0; i < last; i += kPiece) std::memcpy(to + i, from + i * step, kPiece);
    std::memcpy(to + last, from + last * step, kPiece);
  }
}

/// From every other float, as where channels were dealt out in turn. No load passes the last one.
void copy_alternate(const std::byte* from, std::byte* to, Axis rows, int64_t count) {
  for (int64_t row = 0; row < rows.size; ++row, from += rows.from, to += rows.to) {
    for (int64_t next = 0; next < count; next += 4) {
      const int64_t i = std::min(next, count - 4);
      const float* source = reinterpret_cast<const float*>(from) + 2 * i;
      store(reinterpret_cast<float*>(to) + i,
            __builtin_shufflevector(load(source), load(source + 3), 0, 2, 5, 7));
    }
  }
}

void copy_matrix(const std::byte* from, std::byte* to, Axis rows, Axis columns, int64_t element) {
  const int64_t bytes = columns.size * element;
  const bool has_runs = columns.from == element && columns.to == element;
  if (has_runs && bytes > 256) {
    for (int64_t row = 0; row < rows.size; ++row, from += rows.from, to += rows.to) {
      std::memcpy(to, from, static_cast<size_t>(bytes));
    }
  } else if (has_runs && bytes >= 8) {
    bytes >= 16 ? copy_short_runs<16>(from, to, rows, bytes, 1)
                : copy_short_runs<8>(from, to, rows, bytes, 1);
  } else if (columns.from == 0 && rows.from == 0 && columns.to == element && bytes >= 16) {
    std::array<std::byte, 16> filler;
    for (int64_t i = 0; i < std::ssize(filler); ++i) filler[i] = from[i & (element - 1)];
    copy_short_runs<16>(filler.data(), to, rows, bytes, 0);
  } else if (element == 4 && rows.from == 4 && columns.to == 4 &&
             std::min(rows.size, columns.size) >= 4) {
    const auto turn = rows.to % 1024 == 0 ? split_into_planes
                                          : static_cast<decltype(&split_into_planes)>(transpose);
    turn(reinterpret_cast<const float*>(from), columns.from / 4, columns.size, rows.size,
         reinterpret_cast<float*>(to), rows.to / 4);
  } else if (element == 4 && columns.from == 8 && columns.to == 4 && columns.size >= 4) {
    copy_alternate(from, to, rows, columns.size);
  } else if (element == 1 && rows.from == 1 && columns.to == 1) {
    transpose(reinterpret_cast<const int8_t*>(from), columns.from, columns.size, rows.size,
              reinterpret_cast<int8_t*>(to), rows.to);
  } else {
    const auto copy = element == 1   ? copy_elements<1>
                      : element == 2 ? copy_elements<2>
                      : element == 4 ? copy_elements<4>
                                     : copy_elements<8>;
    copy(from, to, rows, columns);
  }
}

}  // namespace

void interleave(const float* const* rows, int64_t count, int64_t length, float* out,
                int64_t stride) {
  interleave_rows([=](int64_t r) { return rows[r]; }, count, length, out, stride);
}

void transpose(const float* input, int64_t input_stride, int64_t count, int64_t length, float* out,
               int64_t stride) {
  interleave_rows([=](int64_t r) { return input + r * input_stride; }, count, length, out, stride);
}

/// In bands and overlapping blocks, as for floats.
void transpose(const int8_t* input, int64_t input_stride, int64_t count, int64_t length,
               int8_t* out, int64_t stride) {
  if (count < 8 || length < 8) {
    const Axis across{count, input_stride, 1};
    const Axis along{length, 1, stride};
    return copy_elements<1>(reinterpret_cast<const std::byte*>(input),
                            reinterpret_cast<std::byte*>(out), count < 8 ? across : along,
                            count < 8 ? along : across);
  }
  constexpr int64_t kBand = 64;
  for (int64_t band = 0; band < length; band += kBand) {
    for (int64_t next = 0; next < count; next += 8) {
      const int64_t r = std::min(next, count - 8);
      for (int64_t start = band; start < std::min(band + kBand, length); start += 8) {
        const int64_t i = std::min(start, length - 8);
        transpose_8x8(input + r * input_stride + i, input_stride, out + i * stride + r, stride);
      }
    }
  }
}

void zip(const int8_t* first, const int8_t* second, int64_t length, int8_t* out) {
  for (int64_t i = 0; i < length && length < 8; ++i) {
    out[2 * i] = first[i];
    out[2 * i + 1] = second[i];
  }
  for (int64_t next = 0; next < length && length >= 8; next += 8) {
    const int64_t i = std::min(next, length - 8);
    const Sixteen both = zip_low(load_eight(first + i), load_eight(second + i));
    std::memcpy(out + 2 * i, &both, sizeof both);
  }
}

void zip(const float* first, const float* second, int64_t length, float* out) {
  int64_t i = 0;
  for (; i + 4 <= length; i += 4) {
    const Four a = load(first + i);
    const Four b = load(second + i);
    store(out + 2 * i, zip_low(a, b));
    store(out + 2 * i + 4, zip_high(a, b));
  }
  for (; i < length; ++i) {
    out[2 * i] = first[i];
    out[2 * i + 1] = second[i];
  }
}

Step copy_step(const View& from, const View& to, int64_t wanted) {
  const StridedCopy copy = simplified({0, to.shape, {0, from.strides}, {0, to.strides}});
  const auto element = static_cast<int64_t>(size_of(to.dtype));
  std::vector<Axis> outer;
  for (int axis = 0; axis < copy.extent.rank(); ++axis) {
    outer.push_back(
        {copy.extent[axis], copy.from.strides[axis] * element, copy.to.strides[axis] * element});
  }
  while (outer.size() < 2) outer.insert(outer.begin(), Axis{});

  // The columns are written in order. The rows are the axis that is read in order, if another is,
  // unless that leaves matrices too small to repay their setting up.
  const Axis columns = outer.back();
  outer.pop_back();
  auto chosen = std::find_if(outer.begin(), outer.end(),
                             [&](const Axis& axis) { return axis.from == element; });
  if (chosen == outer.end()) --chosen;
  for (auto i = std::ssize(outer) - 1; i >= 0 && chosen->size * columns.size < 64; --i) {
    if (outer[i].size > chosen->size) chosen = outer.begin() + i;
  }
  const Axis rows = *chosen;
  outer.erase(chosen);

  const int64_t matrices = to.shape.elements() / (rows.size * columns.size);
  const bool cut_rows = rows.size >= wanted;
  const int64_t cuts = std::min(ceil_div(wanted, matrices), cut_rows ? rows.size : columns.size);
  const int64_t tasks = std::min(wanted, matrices * cuts);
  const Address source = from.restrided(copy.extent, copy.from).origin;
  const Address target = to.restrided(copy.extent, copy.to).origin;

  const auto body = [=](const Task& task) {
    const Range pieces = part_of(matrices * cuts, tasks, task.index);
    for (int64_t piece = pieces.first; piece < pieces.end(); ++piece) {
      Axis piece_rows = rows;
      Axis piece_columns = columns;
      Axis& cut = cut_rows ? piece_rows : piece_columns;
      const Range range = part_of(cut.size, cuts, piece % cuts);
      cut.size = range.count;
      const std::byte* input = task.at<std::byte>(source) + range.first * cut.from;
      std::byte* out = task.at<std::byte>(target) + range.first * cut.to;
      int64_t rest = piece / cuts;
      for (auto axis = outer.rbegin(); rest != 0; rest /= axis++->size) {
        input += rest % axis->size * axis->from;
        out += rest % axis->size * axis->to;
      }
      copy_matrix(input, out, piece_rows, piece_columns, element);
    }
  };
  return {.kernel = "copy",
          .tasks = tasks,
          .body = body,
          .precision = to.dtype == DType::kInt8 ? "int8" : "fp32",
          .bytes = 2 * element * to.shape.elements()};
}

}  // namespace skiff::cpu
