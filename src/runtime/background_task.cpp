#include "runtime/background_task.h"

#include <cstdlib>
#include <list>
#include <memory>

#include "platform/exit.h"
#include "platform/process_lock.h"

namespace skiff {
namespace {

/// The tasks of the process, for as long as this holds their lock.
class LiveTasks {
 public:
  LiveTasks() {
    if (lock_.was_taken_over()) std::construct_at(&list);  // a fork may have torn it
  }

  // Never destroyed: a static predictor may go later than it would.
  std::list<BackgroundTask*>& list = []() -> auto& {
    static auto& tasks = *new std::list<BackgroundTask*>;
    return tasks;
  }
  ();

 private:
  static inline platform::ProcessLock::Holder holder;
  platform::ProcessLock lock_{holder};
};

}  // namespace

BackgroundTask::BackgroundTask(std::function<void(const Cancellation&)> work) {
  platform::call_before_exit(stop_all);
  std::list entry{this};  // made first, so that nothing can fail once the thread runs
  const LiveTasks tasks;
  thread_ = std::thread([this, work = std::move(work)] {
    try {
      work(cancelled_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody waits for a result
    }
    finished_ = !cancelled_;
  });
  tasks.list.splice(tasks.list.end(), entry);
}

BackgroundTask::~BackgroundTask() {
  stop();
  LiveTasks().list.remove(this);
}

void BackgroundTask::stop_before_libraries() {
  [[maybe_unused]] static const int kRegistered = std::atexit(stop_all);
}

void BackgroundTask::stop_all() {
  const LiveTasks tasks;
  for (BackgroundTask* task : tasks.list) task->cancelled_.request();
  for (BackgroundTask* task : tasks.list) {
    if (!task->fork_watch_.has_forked()) task->stop();
  }
}

void BackgroundTask::stop() {
  cancelled_.request();
  const std::lock_guard lock(joining_);
  if (thread_.joinable()) thread_.join();
}

}  // namespace skiff
