// Attention outside a plan, for a decoder, whose keys are more at every step.
#pragma once

#include "cpu/cpu_plan.h"

namespace skiff::cpu {

/// As Backend::attend.
bool attend(Resources& resources, const op::Attention& attention, std::span<const Tensor> operands,
            Tensor& result);

}  // namespace skiff::cpu
