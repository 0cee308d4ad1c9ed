#include "platform/process_lock.h"

#include <utility>

#include "platform/process.h"
#include "platform/threads.h"

namespace skiff::platform {
namespace {

thread_local const ProcessLock::Holder* last_taken = nullptr;

}  // namespace

ProcessLock::ProcessLock(Holder& holder)
    : holder_(holder), outer_(std::exchange(last_taken, &holder)) {
  if (outer_ == &holder_) return;
  const int process = process_id();
  int before = 0;
  while ((before = holder_.exchange(process)) == process) wait_while(holder_, process);
  was_taken_over_ = before != 0;
}

ProcessLock::~ProcessLock() {
  last_taken = outer_;
  if (outer_ == &holder_) return;
  holder_ = 0;
  wake_all(holder_);
}

}  // namespace skiff::platform
