// Which parts of the library some models need, at any input shape. base/components.h drops the
// rest.
#pragma once

#include <set>
#include <string>

#include "skiff/model.h"

namespace skiff::tools {

struct Tailoring {
  std::set<std::string> formats;
  std::set<std::string> devices{"cpu"};
  std::set<std::string> operators;
  std::set<std::string> features;

  void add(const Model& model);
  /// The file for CMake's SKIFF_TAILOR.
  std::string cmake() const;
};

}  // namespace skiff::tools
