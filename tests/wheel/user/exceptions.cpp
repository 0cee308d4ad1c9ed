// The wheel's libraries have C++ runtimes of their own, which must keep the program's state right.
#include <skiff/vision.h>

#include <exception>

template <class Work>
static bool is_caught_cleanly(const Work& work) {
  try {
    work();
  } catch (const skiff::Error&) {
    return std::uncaught_exceptions() == 0;
  }
  return false;
}

int main() {
  const bool passed = is_caught_cleanly([] { return skiff::Model::load("absent.onnx"); }) &&
                      is_caught_cleanly([] { return skiff::vision::Image::read("absent.jpg"); });
  return passed ? 0 : 1;
}
