// Imports Paddle-Lite's .nb files.
//
// Such a file is a Paddle program that Paddle-Lite's optimiser has fused and tied to one target.
// Its weights keep their plain layout, so undoing the fusions gives an ordinary program again, and
// that runs on any device.
#pragma once

#include "base/file.h"
#include "ir/network.h"

namespace skiff::paddle {

/// The format has no magic: this looks at the optimiser's version, in the first 26 bytes.
bool is_lite_model(Bytes bytes);

Network import_lite(Bytes bytes);

}  // namespace skiff::paddle
