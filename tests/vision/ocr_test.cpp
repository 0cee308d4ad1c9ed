// The steps of OCR that need no model.
#include <gtest/gtest.h>

#include <numbers>
#include <vector>

#include "vision/ocr/detect/text_boxes.h"
#include "vision/ocr/layout/reading_order.h"
#include "vision/ocr/recognize/bidi.h"
#include "vision/ocr/recognize/reading.h"

namespace skiff::vision {
namespace {

constexpr Size kMap = {200, 120};
constexpr TextBoxConfig kConfig = {.threshold = 0.3F, .box_threshold = 0.6F, .unclip = 1.5F};

Point direction(float degrees) {
  const float angle = degrees * std::numbers::pi_v<float> / 180;
  return {std::cos(angle), std::sin(angle)};
}

struct Map {
  std::vector<float> values = std::vector<float>(kMap.area());

  /// Sets the pixels whose indices lie within a turned rectangle.
  Map& mark(Point centre, Point half, float degrees = 0, float value = 0.9F) {
    const Point along = direction(degrees);
    for (int y = 0; y < kMap.height; ++y) {
      for (int x = 0; x < kMap.width; ++x) {
        const Point offset = Point{static_cast<float>(x), static_cast<float>(y)} - centre;
        if (std::abs(dot(offset, along)) <= half.x && std::abs(cross(along, offset)) <= half.y) {
          values[y * kMap.width + x] = value;
        }
      }
    }
    return *this;
  }
  /// With the map in two tiles, which meet at column `seam`.
  std::vector<Quad> boxes(const TextBoxConfig& config = kConfig, float seam = 0) const {
    std::vector<PixelRun> runs;
    find_runs({values, kMap}, {seam, 0, kMap.width, kMap.height}, config.threshold, runs);
    find_runs({values, kMap}, {0, 0, seam, kMap.height}, config.threshold, runs);
    std::vector<Quad> quads;
    for (const TextBox& found : find_text_boxes(runs, config)) {
      if (is_line(found, config)) quads.push_back(found.box.corners());
    }
    return quads;
  }
};

TEST(TextBoxes, GrowByAreaOverPerimeter) {
  const std::vector<Quad> boxes = Map().mark({100, 60}, {45, 5}).boxes();
  ASSERT_EQ(boxes.size(), 1U);
  const float margin = 91 * 11 * 1.5F / 204;
  EXPECT_FLOAT_EQ(boxes[0][0].x, 55 - margin);
  EXPECT_FLOAT_EQ(boxes[0][0].y, 55 - margin);
  EXPECT_FLOAT_EQ(boxes[0][2].x, 146 + margin);
  EXPECT_FLOAT_EQ(boxes[0][2].y, 66 + margin);
}

TEST(TextBoxes, FollowATilt) {
  for (const float degrees : {-40.0F, -3.0F, 1.0F, 25.0F}) {
    const std::vector<Quad> boxes = Map().mark({100, 60}, {60, 5}, degrees).boxes();
    ASSERT_EQ(boxes.size(), 1U) << degrees;
    const Point run = boxes[0][1] - boxes[0][0];
    EXPECT_NEAR(cross(direction(degrees), run) / length(run), 0, 0.01) << degrees;
    EXPECT_NEAR(dot(direction(degrees), run), 134, 1.5) << degrees;
  }
}

TEST(TextBoxes, LeaveOutSpecksAndFaintBlobs) {
  EXPECT_TRUE(Map().mark({0, 0}, {0, 0}).mark({100, 60}, {40, 0}).boxes().empty());
  EXPECT_TRUE(Map().mark({100, 60}, {40, 5}, 0, 0.5F).boxes().empty());
  EXPECT_EQ(Map().mark({100, 60}, {200, 200}).boxes().size(), 1U);
}

TEST(TextBoxes, JoinWhatTouches) {
  const TextBoxConfig lenient = {.threshold = 0.3F, .unclip = 1};
  EXPECT_EQ(Map().mark({20, 20}, {5, 5}).mark({31, 31}, {5, 5}).boxes(lenient).size(), 1U);
  // The arms of a U meet only in its last rows.
  Map cup = Map().mark({20, 30}, {3, 20}).mark({40, 30}, {3, 20});
  EXPECT_EQ(cup.boxes(lenient).size(), 2U);
  EXPECT_EQ(cup.mark({30, 52}, {13, 2}).boxes(lenient).size(), 1U);

  const Map apart = Map().mark({20, 20}, {5, 5}).mark({32, 20}, {5, 5});
  EXPECT_EQ(apart.boxes(lenient).size(), 2U);
  EXPECT_EQ(apart.boxes({.threshold = 0.3F, .unclip = 1, .dilate = true}).size(), 1U);
}

TEST(TextBoxes, AreTheSameAcrossTiles) {
  const Map map = Map().mark({100, 60}, {60, 5}, 4);
  const std::vector<Quad> boxes = map.boxes(kConfig, 90);
  ASSERT_EQ(boxes.size(), 1U);
  for (size_t i = 0; i < 4; ++i) EXPECT_LT(length(boxes[0][i] - map.boxes()[0][i]), 0.01);
}

/// Lines 20 high, named by a letter each.
struct Sheet {
  std::vector<TextLine> lines;

  Sheet& line(std::string text, float x, float y, float width, float height = 20) {
    lines.push_back({std::move(text), 1, Bounds{x, y, x + width, y + height}.corners()});
    return *this;
  }
  Sheet& column(std::string_view names, float x, float y, float width, float pitch = 26) {
    for (size_t i = 0; i < names.size(); ++i) {
      line({names[i]}, x, y + pitch * static_cast<float>(i), width);
    }
    return *this;
  }
  std::vector<TextLine> sorted(float degrees = 0) const {
    std::vector<TextLine> turned(lines.rbegin(), lines.rend());
    for (TextLine& one : turned) {
      for (Point& at : one.corners) {
        at = direction(degrees) * at.x + perpendicular(direction(degrees)) * at.y;
      }
    }
    sort_for_reading(turned);
    return turned;
  }
  void expect(std::string_view order) const {
    for (const float degrees : {0.0F, 7.0F, -30.0F, 90.0F, 180.0F}) {
      std::string found;
      for (const TextLine& one : sorted(degrees)) found += one.text;
      EXPECT_EQ(found, order) << degrees;
    }
  }
};

TEST(ReadingOrder, TakesScatteredLinesByRows) {
  Sheet()
      .line("d", 400, 22, 100)
      .line("b", 400, -4, 100)
      .line("c", 0, 24, 100)
      .line("a", 0, 0, 100)
      .line("e", 200, 50, 100)
      .expect("abcde");
}

TEST(ReadingOrder, FollowsColumnsBetweenHeadings) {
  // Across all columns, above the middle one, and above the first.
  for (const auto [x, width] : {Point{100, 740}, Point{380, 180}, Point{0, 200}}) {
    Sheet sheet;
    sheet.line("H", x, 0, width, 30).line("K", x, 160, width, 30);
    sheet.column("abc", 0, 50, 300).column("def", 320, 50, 300).column("gh", 640, 50, 300);
    sheet.column("ijk", 0, 210, 460).column("lmn", 480, 222, 460).line("F", 0, 400, 80);
    sheet.expect("HabcdefghKijklmnF");
  }
}

TEST(ReadingOrder, KeepsTheRowsOfATable) {
  Sheet().column("ace", 0, 0, 250).column("bdf", 400, 0, 60).expect("abcdef");
  // Two wide columns do not make it running text.
  Sheet()
      .column("adg", 0, 0, 250)
      .column("beh", 280, 0, 250)
      .column("cfi", 560, 0, 40)
      .expect("abcdefghi");
  Sheet().column("abc", 0, 0, 250).column("123", 280, 0, 250).expect("a1b2c3");
}

TEST(ReadingOrder, ReadsAMenuBeforeTheTextBesideIt) {
  Sheet().column("abcd", 0, 8, 70, 41).column("efghijk", 120, 0, 500).expect("abcdefghijk");
}

TEST(ReadingOrder, RunsFromTheRightForRightToLeftScripts) {
  Sheet sheet;
  sheet.column("def", 0, 0, 300).column("abc", 330, 0, 300);
  for (TextLine& line : sheet.lines) line.right_to_left = true;
  sheet.expect("abcdef");
}

TEST(ReadingOrder, PutsANoteUpTheMarginLast) {
  Sheet sheet;
  sheet.column("abcd", 50, 0, 400).line("N", 0, 0, 20, 100);
  sheet.lines.back().corners = starting_at(sheet.lines.back().corners, 3);
  sheet.expect("abcdN");
}

TEST(ReadingOrder, NumbersParagraphsAndRows) {
  Sheet sheet;
  sheet.line("heading", 0, 0, 200, 32).column("ab", 0, 36, 400).line("ends.", 0, 88, 390);
  sheet.line("indented", 25, 114, 375).line("short.", 0, 140, 100).line("next", 0, 166, 400);
  sheet.line("after a blank", 0, 218, 150).line("beside it", 250, 218, 150);
  std::string numbers;
  for (const TextLine& line : sheet.sorted()) numbers += format("{}{} ", line.paragraph, line.row);
  EXPECT_EQ(numbers, "00 11 12 13 24 25 36 47 47 ");
}

std::u32string logical(std::u32string_view visual, bool is_right_to_left) {
  std::u32string text;
  for (const auto [index, mirror] : logical_order(visual, is_right_to_left)) {
    text += mirror != '\0' ? static_cast<char32_t>(mirror) : visual[index];
  }
  return text;
}

/// Capitals stand for Hebrew letters, as in Unicode's own examples.
std::u32string hebrew(std::string_view text) {
  std::u32string points;
  for (const char letter : text) {
    points += static_cast<char32_t>(letter >= 'A' && letter <= 'Z' ? 0x5D0 + letter - 'A' : letter);
  }
  return points;
}

TEST(Bidi, RestoresTheLogicalOrder) {
  for (const auto& [visual, expected] : std::vector<std::pair<const char*, const char*>>{
           {".FED CBA", "ABC DEF."},
           {"ED 1,250.75 CBA", "ABC 1,250.75 DE"},
           {"D 34 12 BA", "AB 12 34 D"},
           {"DC skiff 2.0 pro BA", "AB skiff 2.0 pro CD"},
           {"C 15% BA", "AB 15% C"},
           {"E (DC) BA", "AB (CD) E"},
           {"E )DC( BA", "AB (CD) E"}}) {
    EXPECT_EQ(logical(hebrew(visual), true), hebrew(expected)) << visual;
  }
  EXPECT_EQ(logical(hebrew("say DC 12 BA now"), false), hebrew("say AB 12 CD now"));
  EXPECT_EQ(logical(U"a )b( 12", false), U"a )b( 12");
  // Arabic digits, and a vowel mark after its letter.
  EXPECT_EQ(logical(U"\u0661\u0662 \u062A\u064E\u0628", true), U"\u0628\u064E\u062A \u0661\u0662");
}

LineReading reading_of(std::string_view letters, float start, float pitch) {
  LineReading reading;
  for (size_t i = 0; i < letters.size(); ++i) {
    reading.glyphs.push_back({letters[i], start + pitch * static_cast<float>(i), 1});
  }
  return reading;
}

TEST(LineReading, JoinsWithoutDoublingOrLosingALetter) {
  for (const float shift : {-0.19F, 0.0F, 0.19F}) {
    std::string text;
    const LineReading right = reading_of("#100002ab", 0.8F + shift, 0.4F);
    for (const Glyph& glyph : joined(reading_of("xyz100002#", 0, 0.4F), right, 1.5F, 2.9F).glyphs) {
      text += static_cast<char>(glyph.index);
    }
    EXPECT_EQ(text, "xyz100002ab") << shift;
  }
}

TEST(LineReading, DoubtsOnlyWhatWouldChangeTheText) {
  const auto doubts = [](const std::vector<float>& middle, int after, int space = -1) {
    const std::vector steps = {Timestep{0, 1, 1}, timestep_of(middle, 1), Timestep{2, after, 1}};
    return LineReading::of(steps, space).doubts.size();
  };
  EXPECT_EQ(doubts({0.6F, 0.4F, 0, 0}, 2), 0U);     // where the first letter ends
  EXPECT_EQ(doubts({0.6F, 0.4F, 0, 0}, 1), 1U);     // whether it is doubled
  EXPECT_EQ(doubts({0.8F, 0, 0, 0.2F}, 2), 1U);     // whether another lies between
  EXPECT_EQ(doubts({0.8F, 0, 0, 0.2F}, 2, 3), 1U);  // whether a space does
  EXPECT_EQ(doubts({0.8F, 0, 0, 0.2F}, 0, 3), 0U);  // whether one ends the line
  EXPECT_EQ(doubts({0.99F, 0, 0, 0.01F}, 2), 0U);
}

}  // namespace
}  // namespace skiff::vision
