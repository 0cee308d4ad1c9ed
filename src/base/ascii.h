// Letter case, for ASCII alone, so that the application's locale changes nothing.
#pragma once

#include <string>

namespace skiff {

inline std::string lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

}  // namespace skiff
