// What the C++ library offers to threads, but MinGW's gets wrong.
#pragma once

#include <atomic>
#include <string>

namespace skiff::platform {

/// As std::atomic's wait and notify_all.
void wait_while(const std::atomic<int>& word, int value);
void wake_all(std::atomic<int>& word);

/// As one thread_local string.
std::string& thread_text();

}  // namespace skiff::platform
