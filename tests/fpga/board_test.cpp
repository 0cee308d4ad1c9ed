// The Linux transport against stand-ins for the kernel's files. A terminal plays the interrupt, as
// it is a device that carries bytes both ways.
#include "fpga/driver/board.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <termios.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/file.h"
#include "core/support.h"

namespace skiff::fpga {
namespace {

class MockBoard : public testing::Test {
 protected:
  MockBoard() : root_(testing::TempDir() + "skiff board XXXXXX") {
    EXPECT_NE(mkdtemp(root_.data()), nullptr);
    put("/sys/class/uio/uio0/name", "axi-pmon\n");
    put("/sys/class/uio/uio4/name", "skiff\n");
    put("/dev/uio4", std::string(4096, '\0'));
    put("/dev/udmabuf-skiff", std::string(8192, '\0'));
    put(attributes_ + "/phys_addr", "0x0000000840000000\n");
    put(attributes_ + "/size", "8192\n");
    put(attributes_ + "/sync_for_cpu", "");
    put(attributes_ + "/sync_for_device", "");
  }
  ~MockBoard() override { std::filesystem::remove_all(root_); }

  void put(const std::string& path, const std::string& text) {
    make_folders(folder_of(root_ + path));
    write_file(root_ + path, as_bytes(text));
  }
  std::string get(const std::string& path) {
    return std::string(as_text(MappedFile(root_ + path).bytes()));
  }
  std::string error_on_opening() {
    return error_of([&] { open_board(find_board(root_)); });
  }

  std::string root_;
  const std::string attributes_ = "/sys/class/u-dma-buf/udmabuf-skiff";
};

TEST_F(MockBoard, MapsTheRegistersAndTheBuffer) {
  put("/dev/uio4", "\1FKS" + std::string(4092, '\0'));
  const std::unique_ptr<Transport> board = open_board(find_board(root_));
  EXPECT_EQ(board->read(0), 0x534B4601U);
  board->write(0x48, 0x64636261);
  EXPECT_EQ(get("/dev/uio4").substr(0x48, 4), "abcd");
  EXPECT_EQ(board->bus_address(), 0x840000000U);
  ASSERT_EQ(board->buffer().size(), 8192U);
  board->buffer()[8191] = std::byte{'z'};
  EXPECT_EQ(get("/dev/udmabuf-skiff").back(), 'z');
}

TEST_F(MockBoard, SyncsWholeCacheLines) {
  const std::unique_ptr<Transport> board = open_board(find_board(root_));
  board->to_device({0x1030, 0x20});
  EXPECT_EQ(get(attributes_ + "/sync_for_device"), "0x0000100000000085");
  board->from_device({0x100, 0x1000});
  EXPECT_EQ(get(attributes_ + "/sync_for_cpu"), "0x0000010000001009");
}

TEST_F(MockBoard, UnmasksTheInterruptAndTakesItsCount) {
  const int kernel = posix_openpt(O_RDWR | O_NOCTTY);
  ASSERT_TRUE(kernel >= 0 && grantpt(kernel) == 0 && unlockpt(kernel) == 0);
  BoardFiles files = find_board(root_);
  files.interrupt = ptsname(kernel);
  const int watcher = open(files.interrupt.c_str(), O_RDWR | O_NOCTTY | O_NONBLOCK);
  termios raw{};
  ASSERT_EQ(tcgetattr(watcher, &raw), 0);
  cfmakeraw(&raw);
  ASSERT_EQ(tcsetattr(watcher, TCSANOW, &raw), 0);
  const std::unique_ptr<Transport> board = open_board(files);

  uint32_t word = 0;
  board->wait(1000);  // none comes
  ASSERT_EQ(read(kernel, &word, 4), 4);
  EXPECT_EQ(word, 1U);

  ASSERT_EQ(write(kernel, &word, 4), 4);
  board->wait(static_cast<int64_t>(60 * kAssumedHertz));
  EXPECT_EQ(read(watcher, &word, 4), -1) << "the count was left unread";
  close(watcher);
  close(kernel);
}

TEST_F(MockBoard, BelongsToOneOwnerAtATime) {
  {
    const std::unique_ptr<Transport> board = open_board(find_board(root_));
    EXPECT_TRUE(error_on_opening().starts_with("another process")) << error_on_opening();
  }
  EXPECT_EQ(error_on_opening(), "no error");
}

TEST_F(MockBoard, SaysWhatIsMissing) {
  put(attributes_ + "/size", "many\n");
  EXPECT_TRUE(error_on_opening().ends_with("should hold a number, found 'many'"));
  std::filesystem::remove(root_ + "/dev/uio4");
  EXPECT_TRUE(error_on_opening().ends_with("/dev/uio4': No such file or directory"));
  std::filesystem::remove_all(root_ + attributes_);
  EXPECT_TRUE(error_on_opening().starts_with("the accelerator has no buffer"));
  std::filesystem::remove_all(root_ + "/sys");
  EXPECT_TRUE(error_on_opening().starts_with("no FPGA accelerator was found"));
}

}  // namespace
}  // namespace skiff::fpga
