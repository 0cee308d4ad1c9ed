#include "ir/packing.h"

#include <algorithm>
#include <cstring>

#include "base/convert.h"
#include "base/half.h"
#include "base/math.h"

namespace skiff {
namespace {

using PackedElement = PackedMatrix::Element;
using PackedZeros = PackedMatrix::Zeros;

template <class T>
T read_at(const uint8_t* array, int64_t index) {
  T value;
  std::memcpy(&value, array + index * sizeof(T), sizeof value);
  return value;
}

template <class T>
void write_at(uint8_t* array, int64_t index, T value) {
  std::memcpy(array + index * sizeof(T), &value, sizeof value);
}

const uint8_t* first_byte(const Tensor& tensor) {
  return static_cast<const uint8_t*>(tensor.data());
}

uint32_t code_at(const uint8_t* codes, int64_t bits, int64_t index) {
  const auto bit = static_cast<uint64_t>(index * bits);
  return codes[bit / 8] >> bit % 8 & ((1U << bits) - 1);
}

/// What makes a signed code unsigned, whether it is added or flips the top bit.
uint32_t sign_offset(CodeFormat format) { return format.is_signed ? 1U << (format.bits - 1) : 0; }

/// The scales or the zero points of a source, in floats.
class BlockFactors {
 public:
  BlockFactors(const MatrixSource::Strided& source, float offset)
      : tensor_(source.values ? convert(source.values, DType::kFloat32)
                              : Tensor::zeros(DType::kFloat32, {})),
        values_(tensor_.values<float>()),
        strides_(source.strides),
        offset_(offset) {}

  float at(int64_t block, int64_t column) const {
    return values_[block * strides_[0] + column * strides_[1]] + offset_;
  }
  bool all(const auto& test) const {
    return std::all_of(values_.begin(), values_.end(), [&](float x) { return test(x + offset_); });
  }

 private:
  Tensor tensor_;
  std::span<const float> values_;
  MatrixSource::Pair strides_;
  float offset_;
};

PackedElement element_of(const MatrixSource& source) {
  switch (source.elements.values.dtype()) {
    case DType::kFloat32: return PackedElement::kFloat32;
    case DType::kFloat16: return PackedElement::kFloat16;
    case DType::kBFloat16: return PackedElement::kBFloat16;
    default: break;
  }
  if (source.codes.bits == 8) return PackedElement::kUInt8;
  return source.codes.bits == 4 ? PackedElement::kUInt4 : PackedElement::kUInt2;
}

/// The smallest exact forms. Scales made from bfloat16 weights mostly fit float16, and a token
/// then streams a tenth less.
void choose_factor_types(PackedMatrix& matrix, const BlockFactors& scales,
                         const BlockFactors& zeros) {
  matrix.half_scales = scales.all([](float x) { return half_to_float(float_to_half(x)) == x; });
  const auto is_byte = [](float x) {
    return x >= 0 && x <= UINT8_MAX && x == static_cast<float>(static_cast<uint8_t>(x));
  };
  if (!zeros.all(is_byte)) {
    matrix.zeros = PackedZeros::kFloats;
  } else if (zeros.all([first = zeros.at(0, 0)](float x) { return x == first; })) {
    matrix.zero = static_cast<int64_t>(zeros.at(0, 0));
  } else {
    matrix.zeros = PackedZeros::kBytes;
  }
}

/// One panel, which starts as zeros, and the source's columns that go into it.
struct PanelWriter {
  const MatrixSource& source;
  const PanelLayout& layout;
  uint8_t* panel;
  int64_t first;
  int64_t count;

  template <class Bits>
  void write_floats() const {
    const auto [row_stride, column_stride] = source.elements.strides;
    const uint8_t* from = first_byte(source.elements.values);
    for (int64_t k = 0; k < layout.depth; ++k) {
      if (column_stride == 1 && count == kPanelColumns) {
        std::memcpy(panel + k * kPanelColumns * sizeof(Bits),
                    from + (k * row_stride + first) * sizeof(Bits), kPanelColumns * sizeof(Bits));
        continue;
      }
      for (int64_t j = 0; j < count; ++j) {
        const auto bits = read_at<Bits>(from, k * row_stride + (first + j) * column_stride);
        write_at(panel, k * kPanelColumns + j, bits);
      }
    }
  }

  void write_factors(const BlockFactors& scales, const BlockFactors& zeros) const {
    for (int64_t block = 0; block < layout.blocks; ++block) {
      for (int64_t j = 0, at = block * kPanelColumns; j < count; ++j, ++at) {
        const float scale = scales.at(block, first + j);
        const float zero = zeros.at(block, first + j);
        layout.half_scales ? write_at(panel, at, float_to_half(scale)) : write_at(panel, at, scale);
        if (layout.zeros == PackedZeros::kFloats) write_at(panel + layout.zeros_at, at, zero);
        if (layout.zeros == PackedZeros::kBytes) {
          panel[layout.zeros_at + at] = static_cast<uint8_t>(zero);
        }
      }
    }
  }

  /// The next word of each column, from `rows` rows that start at `k`.
  template <int kBits>
  void write_words(int64_t k, int64_t rows, uint8_t* line) const {
    const auto [row_stride, column_stride] = source.elements.strides;
    const uint8_t* from = first_byte(source.elements.values);
    const uint32_t flips = sign_offset(source.codes) * (UINT32_MAX / ((1U << kBits) - 1));
    const uint32_t used = UINT32_MAX >> (32 - rows * kBits);
    const bool is_word = row_stride == 1 && used == UINT32_MAX;
    int64_t start = k * row_stride + first * column_stride;
    for (int64_t j = 0; j < count; ++j, start += column_stride) {
      uint32_t word = 0;
      if (is_word && start * kBits % 8 == 0) {
        word = read_at<uint32_t>(from + start * kBits / 8, 0);
      } else {
        for (int i = 0; i < rows; ++i)
          word |= code_at(from, kBits, start + i * row_stride) << i * kBits;
      }
      write_at(line, j, (word ^ flips) & used);
    }
  }

  template <int kBits>
  void write_codes() const {
    constexpr int64_t kInWord = 32 / kBits;
    constexpr int64_t kLine = kPanelColumns * sizeof(uint32_t);
    for (int64_t block = 0; block < layout.blocks; ++block) {
      uint8_t* line = panel + layout.elements_at + block * layout.padded_block / kInWord * kLine;
      const int64_t end = std::min((block + 1) * layout.block, layout.depth);
      for (int64_t k = block * layout.block; k < end; k += kInWord, line += kLine) {
        write_words<kBits>(k, std::min(kInWord, end - k), line);
      }
    }
  }

  void write_elements() const {
    switch (layout.bits) {
      case 32: return write_floats<uint32_t>();
      case 16: return write_floats<uint16_t>();
      case 8: return write_codes<8>();
      case 4: return write_codes<4>();
      default: return write_codes<2>();
    }
  }
};

float float_at(const PanelLayout& layout, const uint8_t* panel, int64_t at) {
  if (layout.element == PackedElement::kFloat32) return read_at<float>(panel, at);
  const auto bits = read_at<uint16_t>(panel, at);
  return layout.element == PackedElement::kFloat16 ? half_to_float(bits) : bfloat16_to_float(bits);
}

float scale_at(const PanelLayout& layout, const uint8_t* panel, int64_t at) {
  return layout.half_scales ? half_to_float(read_at<uint16_t>(panel, at))
                            : read_at<float>(panel, at);
}

float zero_at(const PanelLayout& layout, const uint8_t* panel, int64_t at) {
  if (layout.zeros == PackedZeros::kFloats) return read_at<float>(panel + layout.zeros_at, at);
  return static_cast<float>(layout.zeros == PackedZeros::kBytes ? panel[layout.zeros_at + at]
                                                                : layout.zero);
}

}  // namespace

Tensor unpack_codes(const Tensor& codes, CodeFormat format, const Shape& shape, int64_t stride) {
  Tensor values(format.is_signed ? DType::kInt8 : DType::kUInt8, shape);
  const uint8_t* from = first_byte(codes);
  auto* to = static_cast<uint8_t*>(values.data());
  const int64_t length = shape.rank() > 0 ? shape.back() : 1;
  const uint32_t sign = sign_offset(format);
  for (int64_t done = 0, start = 0; done < values.elements(); done += length, start += stride) {
    for (int64_t i = 0; i < length; ++i) {
      to[done + i] = static_cast<uint8_t>((code_at(from, format.bits, start + i) ^ sign) - sign);
    }
  }
  return values;
}

Tensor pack_codes(const Tensor& values, int64_t bits) {
  Shape shape = values.shape();
  shape[shape.rank() - 1] = shape.back() * bits / 8;
  Tensor codes = Tensor::zeros(DType::kUInt8, shape);
  uint8_t* to = codes.values<uint8_t>().data();
  uint64_t bit = 0;
  for (const uint8_t value : values.values<uint8_t>()) {
    to[bit / 8] |= static_cast<uint8_t>(value << bit % 8);
    bit += bits;
  }
  return codes;
}

MatrixSource MatrixSource::transposed() const {
  MatrixSource turned = *this;
  for (Pair* pair : {&turned.sizes, &turned.elements.strides, &turned.blocks,
                     &turned.scales.strides, &turned.zeros.strides}) {
    std::swap((*pair)[0], (*pair)[1]);
  }
  return turned;
}

int64_t MatrixSource::block() const {
  const bool varies = scales.strides[0] != 0 || zeros.strides[0] != 0;
  return varies ? std::min(blocks[0], sizes[0]) : sizes[0];
}

PackedWeights pack_matrix(const MatrixSource& source, Slabs& slabs) {
  PackedMatrix matrix{source.sizes[0], source.sizes[1], element_of(source), source.block()};
  const BlockFactors scales(source.scales, 0);
  const BlockFactors zeros(source.zeros, static_cast<float>(sign_offset(source.codes)));
  if (matrix.has_codes()) choose_factor_types(matrix, scales, zeros);

  const PanelLayout layout(matrix);
  const std::shared_ptr<std::byte> block = slabs.allocate(layout.bytes);
  auto* panel = reinterpret_cast<uint8_t*>(block.get());
  for (int64_t first = 0; first < matrix.columns; first += kPanelColumns) {
    std::memset(panel, 0, static_cast<size_t>(layout.panel_bytes));
    const PanelWriter writer{source, layout, panel, first,
                             std::min<int64_t>(kPanelColumns, matrix.columns - first)};
    if (matrix.has_codes()) writer.write_factors(scales, zeros);
    writer.write_elements();
    panel += layout.panel_bytes;
  }
  return {matrix, Tensor::view(DType::kUInt8, {layout.bytes}, block.get(), block)};
}

void unpack_column(const PanelLayout& layout, const void* packed, int64_t column, float* out,
                   int64_t stride) {
  const uint8_t* panel =
      static_cast<const uint8_t*>(packed) + column / kPanelColumns * layout.panel_bytes;
  const int64_t j = column % kPanelColumns;
  if (!layout.has_codes()) {
    for (int64_t k = 0; k < layout.depth; ++k) {
      out[k * stride] = float_at(layout, panel, k * kPanelColumns + j);
    }
    return;
  }
  const int bits = layout.bits;
  const int64_t in_word = 32 / bits;
  for (int64_t block = 0; block < layout.blocks; ++block) {
    const float scale = scale_at(layout, panel, block * kPanelColumns + j);
    const float zero = zero_at(layout, panel, block * kPanelColumns + j);
    const int64_t end = std::min((block + 1) * layout.block, layout.depth);
    int64_t at = block * layout.padded_block / in_word * kPanelColumns + j;
    for (int64_t k = block * layout.block; k < end; at += kPanelColumns) {
      auto word = read_at<uint32_t>(panel + layout.elements_at, at);
      for (const int64_t stop = std::min(k + in_word, end); k < stop; ++k, word >>= bits) {
        out[k * stride] = (static_cast<float>(word & ((1U << bits) - 1)) - zero) * scale;
      }
    }
  }
}

Tensor unpack_table(const PackedMatrix& matrix, const Tensor& packed) {
  const PanelLayout layout(matrix);
  Tensor table(DType::kFloat32, {matrix.columns, matrix.depth});
  float* rows = table.values<float>().data();
  for (int64_t row = 0; row < matrix.columns; ++row) {
    unpack_column(layout, packed.data(), row, rows + row * matrix.depth);
  }
  return table;
}

Op unpacked_op(const op::PackedMatMul& product) {
  if (product.window.rank() == 0) return op::MatMul{product.epilogue};
  return op::Conv{product.window, 1, product.epilogue};
}

Tensor unpack_weights(const op::PackedMatMul& product, const Tensor& packed) {
  const PanelLayout layout(product.matrix);
  if (product.window.rank() == 0) {
    Tensor weights(DType::kFloat32, {layout.depth, layout.columns});
    float* first = weights.values<float>().data();
    // Through a panel of floats, as a column of the result would touch a line for each element.
    std::vector<float> panel(layout.depth * kPanelColumns);
    for (int64_t column = 0; column < layout.columns; column += kPanelColumns) {
      const int64_t count = std::min<int64_t>(kPanelColumns, layout.columns - column);
      for (int64_t j = 0; j < count; ++j)
        unpack_column(layout, packed.data(), column + j, &panel[j], kPanelColumns);
      for (int64_t k = 0; k < layout.depth; ++k) {
        std::copy_n(&panel[k * kPanelColumns], count, first + k * layout.columns + column);
      }
    }
    return weights;
  }
  const int64_t taps = product.window.kernel.elements();
  const int64_t channels = layout.depth / taps;
  Shape shape{layout.columns, channels};
  for (const int64_t size : product.window.kernel) shape.push_back(size);
  Tensor filters(DType::kFloat32, shape);
  float* next = filters.values<float>().data();
  std::vector<float> filter(layout.depth);
  for (int64_t column = 0; column < layout.columns; ++column) {
    unpack_column(layout, packed.data(), column, filter.data());
    for (int64_t i = 0; i < layout.depth; ++i) *next++ = filter[i % taps * channels + i / taps];
  }
  return filters;
}

}  // namespace skiff
