// This process: its identity across fork, its environment, and the CPUs that it may use.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace skiff::platform {

int process_id();

/// A child of fork() has its parent's memory but none of its other threads. What relies on those,
/// or on a lock that one of them may have held, keeps one of these.
class ForkWatch {
 public:
  /// Whether this is another process than the one that made the watch.
  bool has_forked() const { return process_ != process_id(); }

 private:
  int process_ = process_id();
};

/// In UTF-8; empty if it is not set.
std::string environment_variable(const char* name);

int64_t peak_resident_bytes();
bool stderr_is_terminal();

/// The system's numbers for the CPUs that this thread may run on; empty if it does not say.
std::vector<int> allowed_cpus();
/// Only a preference: the process may have lost these CPUs since.
void keep_thread_to(const std::vector<int>& cpus);
/// The CPUs' worth of time that a container grants, rounded up; 0 if there is no bound.
int cpu_quota();

}  // namespace skiff::platform
