// The host's share of a run: writing dense tensors into buffers of pixels, and reading them back.
#pragma once

#include <span>

#include "fpga/compiler/layers.h"

namespace skiff::fpga {

/// Makes int8 of a float import, and notes the scale of each group of each image.
void quantize_import(const HostInput& import, const float* from, int8_t* to,
                     std::span<float> scales);

/// `to` is the start of the buffer.
void write_import(const HostInput& import, const Buffer& buffer, const int8_t* from, int8_t* to);

/// `from` is the first pixel. `scales` are those of the import that the export is scaled by.
void read_export(const HostOutput& result, int64_t pitch, const int8_t* from,
                 std::span<const float> scales, void* to);

}  // namespace skiff::fpga
