// Skiff's own types in patterns, and numbers from text.
#include "base/format.h"

#include <cmath>

#include "base/parse.h"
#include "core/support.h"

namespace skiff {
namespace {

TEST(Format, OwnTypesPrintThroughToString) {
  EXPECT_EQ(skiff::format("{} {:>7}", DType::kInt8, Shape{1, kFree}), "int8   [1,?]");
}

TEST(Format, BytesAreNumbersAndTextStaysText) {
  EXPECT_EQ(skiff::format("{} {} {} {}", int8_t{-3}, uint8_t{65}, "{}", std::string("a\0\xFF", 3)),
            std::string("-3 65 {} a\0\xFF", 12));
}

TEST(Parse, TakesOnlyAWholeNumber) {
  EXPECT_EQ(parse_integer<int>("-12"), -12);
  EXPECT_EQ(parse_integer<uint8_t>("fF", 16), 255);
  EXPECT_EQ(parse_real("1.5e-3"), 0.0015);
  EXPECT_EQ(parse_real("-inf"), -INFINITY);
  EXPECT_EQ(parse_integer<uint8_t>("256"), std::nullopt);
  for (const char* text : {"", "1,5", "1 ", "x"}) {
    EXPECT_EQ(parse_integer<int>(text), std::nullopt) << text;
    EXPECT_EQ(parse_real(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace skiff
