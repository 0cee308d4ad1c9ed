// Whatever an operator holds is used, known not to affect its results, or refused.
#pragma once

#include "formats/paddle/lower/call.h"

namespace skiff::paddle {

/// After the importer: throws Unsupported for an attribute or an input that it did not read, unless
/// the tables of ignored_attributes.cpp say that it cannot matter.
void refuse_unread(const Call& c);

}  // namespace skiff::paddle
