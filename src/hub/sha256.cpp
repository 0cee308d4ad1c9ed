#include "hub/sha256.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace skiff::hub {
namespace {

constexpr size_t kBlockBytes = 64;
using State = std::array<uint32_t, 8>;
using Schedule = std::array<uint32_t, 64>;

/// The standard's constants: the first 32 bits after the point of the first primes' roots.
template <class Words>
Words root_fractions(double degree) {
  Words words{};
  int prime = 1;
  for (uint32_t& word : words) {
    for (int divisor = 0; divisor != prime;) {
      ++prime;
      for (divisor = 2; prime % divisor != 0;) ++divisor;
    }
    const double root = std::pow(prime, 1 / degree);
    word = static_cast<uint32_t>(std::ldexp(root - std::floor(root), 32));
  }
  return words;
}

void compress(State& state, const Schedule& constants, Bytes block) {
  using std::rotr;
  Schedule w{};
  for (size_t i = 0; i < kBlockBytes; ++i)
    w[i / 4] = w[i / 4] << 8 | std::to_integer<uint32_t>(block[i]);
  for (size_t t = 16; t < w.size(); ++t) {
    w[t] = w[t - 16] + (rotr(w[t - 15], 7) ^ rotr(w[t - 15], 18) ^ w[t - 15] >> 3) + w[t - 7] +
           (rotr(w[t - 2], 17) ^ rotr(w[t - 2], 19) ^ w[t - 2] >> 10);
  }
  State working = state;
  for (size_t t = 0; t < w.size(); ++t) {
    const auto [a, b, c, d, e, f, g, h] = working;
    const uint32_t t1 =
        h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + constants[t] + w[t];
    const uint32_t t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    working = {t1 + t2, a, b, c, d + t1, e, f, g};
  }
  for (size_t i = 0; i < state.size(); ++i) state[i] += working[i];
}

}  // namespace

std::string sha256_hex(Bytes message) {
  const auto constants = root_fractions<Schedule>(3);
  auto state = root_fractions<State>(2);
  const auto absorb = [&](Bytes bytes) {
    for (; bytes.size() >= kBlockBytes; bytes = bytes.subspan(kBlockBytes))
      compress(state, constants, bytes);
    return bytes;
  };
  // The rest is padded with a one, zeros, and the message's length in bits.
  std::string tail = std::string(as_text(absorb(message))) + '\x80';
  while ((tail.size() + 8) % kBlockBytes != 0) tail += '\0';
  const uint64_t bits = uint64_t{message.size()} * 8;
  for (int shift = 56; shift >= 0; shift -= 8) tail += static_cast<char>(bits >> shift);
  absorb(as_bytes(tail));

  std::string hex;
  for (const uint32_t word : state) {
    for (int shift = 28; shift >= 0; shift -= 4) hex += "0123456789abcdef"[word >> shift & 15];
  }
  return hex;
}

}  // namespace skiff::hub
