#include "backend/cancellation.h"

#include <utility>

#include "base/clock.h"

namespace skiff {
namespace {

/// A poll may wait 5 ms for Python's lock, so this keeps its cost under 3%.
constexpr double kPollSeconds = 0.2;

thread_local InterruptScope* innermost_scope = nullptr;

}  // namespace

InterruptScope::InterruptScope(std::function<bool()> poll)
    : poll_(std::move(poll)),
      outer_(std::exchange(innermost_scope, this)),
      next_poll_(now_seconds() + kPollSeconds) {}

InterruptScope::~InterruptScope() { innermost_scope = outer_; }

bool InterruptScope::is_interrupted() {
  InterruptScope* scope = innermost_scope;
  if (scope == nullptr) return false;
  if (!scope->interrupted_ && now_seconds() >= scope->next_poll_) {
    scope->interrupted_ = scope->poll_();
    scope->next_poll_ = now_seconds() + kPollSeconds;
  }
  return scope->interrupted_;
}

}  // namespace skiff
