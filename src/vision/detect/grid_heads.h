// The heads that leave their boxes relative to the cells of a grid.
#pragma once

#include "vision/detect/candidates.h"

namespace skiff::vision {

/// Each level has two outputs with the same number of rows, its scores first.
Candidates decode_picodet(const DecodeArgs& args);

/// Four outputs for each of the strides 8, 16 and 32, in the order cls, obj, bbox and kps.
Candidates decode_yunet(const DecodeArgs& args);

/// One map, whose planes are objectness, four logits for the box, and a softmax over the classes.
Candidates decode_fastestdet(const DecodeArgs& args);

}  // namespace skiff::vision
