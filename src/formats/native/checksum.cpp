#include "formats/native/checksum.h"

#include <bit>
#include <cstring>

namespace skiff::native {
namespace {

constexpr uint64_t kPrime1 = 0x9E3779B185EBCA87;
constexpr uint64_t kPrime2 = 0xC2B2AE3D27D4EB4F;
constexpr uint64_t kPrime3 = 0x165667B19E3779F9;
constexpr uint64_t kPrime4 = 0x85EBCA77C2B2AE63;
constexpr uint64_t kPrime5 = 0x27D4EB2F165667C5;
constexpr size_t kStripeBytes = 32;

template <class Word>
uint64_t take(Bytes& bytes) {
  Word word = 0;
  std::memcpy(&word, bytes.data(), sizeof word);
  bytes = bytes.subspan(sizeof word);
  return word;
}

uint64_t stir(uint64_t lane, uint64_t word) {
  return std::rotl(lane + word * kPrime2, 31) * kPrime1;
}

uint64_t take_stripes(Bytes& bytes) {
  uint64_t a = kPrime1 + kPrime2;
  uint64_t b = kPrime2;
  uint64_t c = 0;
  uint64_t d = -kPrime1;
  while (bytes.size() >= kStripeBytes) {
    a = stir(a, take<uint64_t>(bytes));
    b = stir(b, take<uint64_t>(bytes));
    c = stir(c, take<uint64_t>(bytes));
    d = stir(d, take<uint64_t>(bytes));
  }
  uint64_t sum = std::rotl(a, 1) + std::rotl(b, 7) + std::rotl(c, 12) + std::rotl(d, 18);
  for (const uint64_t lane : {a, b, c, d}) sum = (sum ^ stir(0, lane)) * kPrime1 + kPrime4;
  return sum;
}

}  // namespace

uint64_t checksum(Bytes bytes) {
  uint64_t sum = bytes.size();
  sum += bytes.size() >= kStripeBytes ? take_stripes(bytes) : kPrime5;
  while (bytes.size() >= 8) {
    sum = std::rotl(sum ^ stir(0, take<uint64_t>(bytes)), 27) * kPrime1 + kPrime4;
  }
  if (bytes.size() >= 4) {
    sum = std::rotl(sum ^ (take<uint32_t>(bytes) * kPrime1), 23) * kPrime2 + kPrime3;
  }
  while (!bytes.empty()) sum = std::rotl(sum ^ (take<uint8_t>(bytes) * kPrime5), 11) * kPrime1;
  sum = (sum ^ (sum >> 33)) * kPrime2;
  sum = (sum ^ (sum >> 29)) * kPrime3;
  return sum ^ (sum >> 32);
}

}  // namespace skiff::native
