// The tables of families, one for each file of cases.
#pragma once

#include <span>

#include "tools/conformance/suite.h"

namespace skiff::conformance {

std::span<const Family> spatial_families();
std::span<const Family> arithmetic_families();
std::span<const Family> movement_families();
std::span<const Family> network_families();
std::span<const Family> integer_families();
std::span<const Family> random_families();
std::span<const Family> half_families();
std::span<const Family> nan_families();
std::span<const Family> named_families();

}  // namespace skiff::conformance
