// Of boxes of one class that overlap, keeps the better.
#pragma once

#include "vision/detect/candidates.h"

namespace skiff::vision {

/// Both take candidates that are sorted best first, and return at most `most` of them.

/// Drops each box whose intersection over union with a better one that stays is above `iou`.
std::vector<Candidate> suppress_upright(std::vector<Candidate> sorted, float iou, size_t most);

/// For boxes with an angle, by Ultralytics' rule: the overlap is ProbIoU, and a better box hides a
/// worse one even if it is itself hidden.
std::vector<Candidate> suppress_rotated(std::vector<Candidate> sorted, float iou, size_t most);

}  // namespace skiff::vision
