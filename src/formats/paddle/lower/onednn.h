// Models that Paddle 1 and 2 optimised for oneDNN (MKL-DNN) keep their operators' names, and say in
// attributes what was fused into each. Those that are not applied here stay unread, and so are
// refused.
#pragma once

#include "formats/paddle/lower/call.h"

namespace skiff::paddle {

/// An operator's result, after the residual and the activation that were fused into it.
Var with_onednn_fusions(const Call& c, Var result);

}  // namespace skiff::paddle
