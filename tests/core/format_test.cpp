// Patterns, against what std::format gives.
#include "base/format.h"

#include <cmath>

#include "core/support.h"

namespace skiff {
namespace {

TEST(Format, Integers) {
  EXPECT_EQ(format("{} {} {} {}", 0, INT64_MIN, UINT64_MAX, int8_t{-3}),
            "0 -9223372036854775808 18446744073709551615 -3");
  EXPECT_EQ(format("{:x} {:02X} {:#x} {:#010x} {:04} {:+d}", 255, 10, 255U, 48879, -7, 7),
            "ff 0A 0xff 0x0000beef -007 +7");
}

TEST(Format, Reals) {
  EXPECT_EQ(format("{} {} {} {} {} {}", 0.1F, 0.1, 1e6, 1e16, 1e-5, -0.0),
            "0.1 0.1 1000000 1e+16 1e-05 -0");
  EXPECT_EQ(format("{:.0f} {:.2f} {:.1e} {:g} {:.3g} {:.9g}", 2.5, -1.005, 1234.5, 1e6, 0.5, 0.1F),
            "2 -1.00 1.2e+03 1e+06 0.5 0.100000001");
  EXPECT_EQ(format("{} {:.3f}", NAN, -INFINITY), "nan -inf");
  EXPECT_EQ(format("{:.1f}", 1e308).size(), 311);
}

TEST(Format, TextsAndOwnTypes) {
  EXPECT_EQ(skiff::format("{} {} {} {} {}", "{}", std::string("a\0b", 3), 'c', true,
                          std::string_view("de").substr(1)),
            std::string("{} a\0b c true e", 15));
  EXPECT_EQ(format("{} {}", DType::kInt8, Shape{1, kFree}), "int8 [1,?]");
  EXPECT_EQ(format("{:<4}|{:*>3}|{:3}|{:3}|{:.2}", "é", "a", "b", 1, "图片集"),
            "é   |**a|b  |  1|图片");
}

TEST(Format, BracesAndPositions) {
  EXPECT_EQ(format("{{{1}}} {0} {1}", "a", "b", "unused"), "{b} a b");
  for (const char* pattern : {"{} {}", "{", "}", "{:", "{:q}", "{1}"}) {
    EXPECT_THROW(format(pattern, 1), std::logic_error) << pattern;
  }
}

}  // namespace
}  // namespace skiff
