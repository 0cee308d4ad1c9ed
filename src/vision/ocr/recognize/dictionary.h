// The characters of a CTC model's classes: the blank, a dictionary's entries, and in most models a
// space. So a dictionary with a line too many has the length of one for a model without the space,
// and would shift every character. It counts as the latter only where something says so.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "vision/config/labels.h"

namespace skiff::vision {

/// The text of each class, which is empty for the blank. `adds_space` is whether the last class is
/// a space that the dictionary does not list, if that is known. Throws Error unless they fit.
std::vector<std::string> fit_dictionary(const ClassNames& dictionary, int64_t classes,
                                        std::optional<bool> adds_space);

}  // namespace skiff::vision
