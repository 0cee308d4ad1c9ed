// What a CTC model made of a line, and how readings of overlapping parts become one.
#pragma once

#include <span>
#include <vector>

namespace skiff::vision {

/// The two likeliest classes at one step along a line. Class 0 is the blank.
struct Timestep {
  float place = 0;  ///< as in LineBox
  int best = 0;
  float probability = 0;
  int second = 0;
  float second_probability = 0;  ///< 0 where it cannot reach kLeastDoubt
};

/// A rival this likely deserves a second look.
inline constexpr float kLeastDoubt = 0.05F;

/// From the probabilities of all classes.
Timestep timestep_of(std::span<const float> probabilities, float place);

struct Glyph {
  int index = 0;  ///< its class
  float place = 0;
  float probability = 0;
};

struct LineReading {
  /// Greedy CTC: a run of one class is one character, and blanks only separate runs. `space` is
  /// the class of the space, if there is one.
  static LineReading of(std::span<const Timestep> steps, int space = -1);

  /// The mean probability of its characters.
  float score() const;

  std::vector<Glyph> glyphs;
  std::vector<float> doubts;  ///< the places where another text was likely too
};

/// `left` up to a seam between two places that both have read, and `right` from there on.
LineReading joined(const LineReading& left, const LineReading& right, float from, float to);

}  // namespace skiff::vision
