#include "fpga/compiler/layers.h"

namespace skiff::fpga {

MapDims MapDims::of(const Shape& shape) {
  const int rank = shape.rank();
  if (rank < 4) return of_rows(shape);
  return {shape[0], shape.slice(1, rank - 2).elements(), shape[rank - 2], shape[rank - 1]};
}

MapDims MapDims::of_rows(const Shape& shape) {
  if (shape.rank() == 0) return {};
  return {shape.slice(0, shape.rank() - 1).elements(), shape.back()};
}

bool Layer::reduces() const {
  return mode == Mode::kIdentity && y.results * x.results == 1 && y.taps * x.taps > 1;
}

int64_t Layer::passes() const {
  if (reduces()) return 1;
  return y.taps * x.taps * depth / (mode == Mode::kDepthwise ? kWindowSide * kWindowSide : 1);
}

std::pair<int, int64_t> Segment::root_of(int buffer) const {
  int64_t offset = 0;
  for (; buffers[buffer].parent >= 0; buffer = buffers[buffer].parent) {
    offset += buffers[buffer].offset;
  }
  return {buffer, offset};
}

bool Segment::in_memory(const Access& access) const {
  return access.buffer >= 0 && buffers[root_of(access.buffer).first].in_memory;
}

}  // namespace skiff::fpga
