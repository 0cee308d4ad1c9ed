// Changes that keep a file's structure, and put awkward numbers into it.
//
// libFuzzer's own changes rarely get past a parser: one more byte in a protobuf number breaks the
// length of every message around it. These reach the shape rules and the kernels.
#pragma once

#include <random>
#include <string>

namespace skiff::fuzz {

using Random = std::minstd_rand;
using Mutator = void (*)(std::string& content, Random& random);

/// Changes, drops or repeats one field, at any depth.
void mutate_protobuf(std::string& message, Random& random);
/// Replaces one number or flag.
void mutate_text(std::string& text, Random& random);
/// Overwrites one little-endian integer or float.
void mutate_binary(std::string& bytes, Random& random);
/// libFuzzer's own, which may double the size.
void mutate_bytes(std::string& bytes, Random& random);

}  // namespace skiff::fuzz
