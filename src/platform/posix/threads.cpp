#include "platform/threads.h"

namespace skiff::platform {

void wait_while(const std::atomic<int>& word, int value) { word.wait(value); }
void wake_all(std::atomic<int>& word) { word.notify_all(); }

std::string& thread_text() {
  thread_local std::string text;
  return text;
}

}  // namespace skiff::platform
