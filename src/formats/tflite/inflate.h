// Decompresses a deflate stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace skiff::tflite {

/// False unless the stream is whole, and just fills `content`.
bool inflate(std::span<const std::byte> stream, std::span<uint8_t> content);

}  // namespace skiff::tflite
