// A write that cannot finish leaves the earlier file whole. Every file that Skiff makes goes
// through write_file.
#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "base/file.h"
#include "core/support.h"

namespace skiff {
namespace {

class Writing : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    write_file(path(), as_bytes("earlier"));
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string path() const { return folder_ + "/file"; }

  /// In a child process: writes more than the system lets it, which raises SIGXFSZ.
  void write_too_much(void (*on_signal)(int)) const {
    const rlimit most{4096, 4096};
    setrlimit(RLIMIT_FSIZE, &most);
    std::signal(SIGXFSZ, on_signal);
    std::fputs(error_of([&] { write_file(path(), as_bytes(std::string(1 << 20, 'x'))); }).c_str(),
               stderr);
    std::_Exit(0);
  }

  std::string folder_ = testing::TempDir() + "skiff-XXXXXX";
};

TEST_F(Writing, AFullDiskIsAnErrorAndLeavesNothingBehind) {
  EXPECT_EXIT(write_too_much(SIG_IGN), testing::ExitedWithCode(0), "cannot write .*too large");
  EXPECT_EQ(read_lines(path()), std::vector<std::string>{"earlier"});
  EXPECT_EQ(list_folder(folder_), std::vector<std::string>{"file"});
}

TEST_F(Writing, AProcessMayBeKilledHalfway) {
  EXPECT_EXIT(write_too_much([](int) { std::raise(SIGKILL); }), testing::KilledBySignal(SIGKILL),
              "");
  EXPECT_EQ(read_lines(path()), std::vector<std::string>{"earlier"});
  write_file(path(), as_bytes("later"));
  EXPECT_EQ(read_lines(path()), std::vector<std::string>{"later"});
}

}  // namespace
}  // namespace skiff
