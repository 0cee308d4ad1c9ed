#include "base/watched_file.h"

#include <array>
#include <chrono>
#include <cmath>

#include "base/error.h"
#include "base/hash.h"

namespace skiff {

WatchedFile::Stamp WatchedFile::stamp() const {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const platform::FileStatus status = file_.status();
  require(status.bytes >= std::ssize(mapping_.bytes()),
          "'{}' was cut or overwritten while it was loaded; load it again", path());
  const std::array facts{status.bytes, status.modified, status.changed};
  // The kernel stamps files by a clock that ticks at least every 10 ms. A round time betrays a file
  // system that keeps less, down to FAT's two seconds.
  const double tick = status.changed % 10'000'000 == 0 ? 2.02 : 0.02;
  // A time in the future counts too: every file has one on a board whose clock was never set.
  const double age = std::abs(now.count() - static_cast<double>(status.changed) * 1e-9);
  return {hash_bytes(std::as_bytes(std::span(facts))) | 1, age > tick};
}

}  // namespace skiff
