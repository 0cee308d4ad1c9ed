// Attention and its cache in plainer operators, for devices and formats that lack them.
#pragma once

#include "builder/builder.h"

namespace skiff {

/// Every step of op::Attention, some of which ONNX's operators can give out.
struct AttentionSteps {
  Var scores;
  Var capped;
  Var masked;
  Var shares;
  Var output;
};

/// `in` has an entry for each slot.
AttentionSteps spell_out(const op::Attention& attention, const Vars& in);
Var spell_out(const op::UpdateCache& update, const Vars& in);

}  // namespace skiff
