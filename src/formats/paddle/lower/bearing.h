// Whatever an operator holds is used, known to have no bearing on its results, or refused.
#pragma once

#include "formats/paddle/lower/call.h"

namespace skiff::paddle {

/// After the lowering: throws Unsupported for an attribute or an input that it did not read, unless
/// the tables of bearing.cpp say that it cannot matter.
void refuse_unread(const Call& c);

}  // namespace skiff::paddle
