#include "base/watched_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cmath>
#include <ctime>

#include "base/hash.h"

namespace skiff {
namespace {

/// Whether a write from now on would get another time than `changed`. That holds too for a time in
/// the future, which every file has on a board whose clock was never set.
bool is_a_tick_away(const timespec& changed, const timespec& now) {
  // The kernel stamps files by a clock that ticks at least every 10 ms. A round time betrays a file
  // system that keeps less, down to FAT's two seconds.
  const double tick = changed.tv_nsec % 10'000'000 == 0 ? 2.02 : 0.02;
  return std::abs(static_cast<double>(now.tv_sec) - static_cast<double>(changed.tv_sec) +
                  static_cast<double>(now.tv_nsec - changed.tv_nsec) * 1e-9) > tick;
}

bool is_name_of(const std::string& path, const Descriptor& file) {
  struct stat named {};
  struct stat held {};
  check_call(file.get() >= 0 && fstat(file.get(), &held) == 0, "open", path);
  return stat(path.c_str(), &named) == 0 && named.st_dev == held.st_dev &&
         named.st_ino == held.st_ino;
}

}  // namespace

WatchedFile::WatchedFile(const std::string& path) : path_(path) {
  // Another file may be renamed over this one between the two openings.
  while (!mapping_ || !is_name_of(path, descriptor_)) {
    descriptor_.reset(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    mapping_.emplace(path);
  }
}

WatchedFile::Stamp WatchedFile::stamp() const {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  struct stat status {};
  check_call(fstat(descriptor_.get(), &status) == 0, "read", path_);
  require(status.st_size >= std::ssize(mapping_->bytes()),
          "'{}' was cut or overwritten while it was loaded; load it again", path_);
  const std::array<int64_t, 5> facts{status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  return {hash_bytes(std::as_bytes(std::span(facts))) | 1, is_a_tick_away(status.st_ctim, now)};
}

}  // namespace skiff
