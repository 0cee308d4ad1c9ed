// What Skiff promises about files, on Windows. Every test works in a folder whose name is in no one
// code page.
#include <gtest/gtest.h>

#include "backend/disk_cache.h"
#include "base/error.h"
#include "base/file.h"
#include "base/file_ledger.h"
#include "base/watched_file.h"
#include "platform/library.h"
#include "platform/path.h"
#include "platform/process.h"
#include "platform/windows/access.h"
// This one needs the others first.
#include <sddl.h>

namespace skiff {
namespace {

using Lines = std::vector<std::string>;
using platform::to_wide;

template <class Action>
bool fails_with(std::string_view words, Action action) {
  try {
    action();
  } catch (const Error& error) {
    return std::string_view(error.what()).find(words) != std::string_view::npos;
  }
  return false;
}

void open_to_everyone(const std::string& path) {
  void* security = nullptr;
  ConvertStringSecurityDescriptorToSecurityDescriptorW(L"D:P(A;OICI;FA;;;WD)", SDDL_REVISION_1,
                                                       &security, nullptr);
  ASSERT_TRUE(SetFileSecurityW(to_wide(path).c_str(), DACL_SECURITY_INFORMATION, security));
  LocalFree(security);
}

class WindowsFiles : public testing::Test {
 protected:
  void SetUp() override {
    platform::make_private_folder(folder_);
    write_file(file_, as_bytes("earlier"));
  }
  void TearDown() override { std::filesystem::remove_all(platform::to_path(folder_)); }

  const std::string name_ = skiff::format("模型 é 🛶 {}", platform::process_id());
  const std::string folder_ = platform::user_cache_folder() + "\\" + name_;
  const std::string file_ = folder_ + "\\файл";
};

TEST_F(WindowsFiles, NamesStayUtf8) {
  EXPECT_EQ(list_folder(folder_), Lines{"файл"});
  EXPECT_EQ(read_lines(file_), Lines{"earlier"});
  EXPECT_TRUE(is_folder(folder_ + "\\"));
  EXPECT_FALSE(is_file(folder_));
  EXPECT_TRUE(real_path(folder_ + "\\.\\ФАЙЛ").ends_with("/" + name_ + "/файл"));
  EXPECT_TRUE(fails_with("not in UTF-8", [&] { read_lines(folder_ + "\\caf\xE9.txt"); }));

  SetEnvironmentVariableW(L"SKIFF_TEST_FOLDER", to_wide(folder_).c_str());
  EXPECT_EQ(platform::environment_variable("SKIFF_TEST_FOLDER"), folder_);
}

TEST_F(WindowsFiles, APathKeepsItsDriveOrServer) {
  EXPECT_EQ(folder_of(R"(C:\a\b.onnx)"), "C:/a");
  EXPECT_EQ(name_of(R"(C:\a\b.onnx)"), "b.onnx");
  EXPECT_EQ(folder_of(R"(C:\b.onnx)"), "C:/");
  EXPECT_EQ(folder_of("C:b.onnx"), "C:.");
  EXPECT_EQ(folder_of("b.onnx"), ".");
  EXPECT_EQ(folder_of(R"(\\server\share\b.onnx)"), "//server/share");
}

TEST_F(WindowsFiles, AnInputIsNotReplacedUnderAnotherName) {
  const std::string link = folder_ + "/link";
  ASSERT_TRUE(CreateHardLinkW(to_wide(link).c_str(), to_wide(file_).c_str(), nullptr));
  write_file(folder_ + "/other", as_bytes("earlier"));
  for (const std::string& output : {link, folder_ + "/ФАЙЛ"}) {
    const FileLedger ledger;
    read_lines(file_);
    note_output(folder_ + "/other");
    EXPECT_TRUE(fails_with("would replace the input", [&] { note_output(output); })) << output;
  }
}

TEST_F(WindowsFiles, ARewriteKeepsWhoMayUseTheFile) {
  const auto access_list = [](const std::string& path) {
    return platform::security_of(path, DACL_SECURITY_INFORMATION);
  };
  ASSERT_TRUE(SetFileSecurityW(to_wide(file_).c_str(), DACL_SECURITY_INFORMATION,
                               access_list(folder_).data()));
  open_to_everyone(folder_);
  const std::vector<std::byte> narrow = access_list(file_);
  write_file(file_, as_bytes("private"));
  EXPECT_EQ(access_list(file_), narrow);

  open_to_everyone(file_);
  write_file(file_, as_bytes("later\r\n\x1A"));
  EXPECT_TRUE(platform::others_can_write(file_));
  EXPECT_EQ(as_text(MappedFile(file_).bytes()), "later\r\n\x1A");
  EXPECT_EQ(list_folder(folder_), Lines{"файл"});
}

TEST_F(WindowsFiles, ALoadedFileStaysAsItWas) {
  {
    const WatchedFile loaded(file_);
    EXPECT_FALSE(platform::open_existing(file_, GENERIC_WRITE));
    // Only some file systems let a file that is open be replaced.
    const bool refused = fails_with("in use", [&] { write_file(file_, as_bytes("later")); });
    EXPECT_EQ(read_lines(file_), Lines{refused ? "earlier" : "later"});
    EXPECT_EQ(as_text(loaded.mapping().bytes()), "earlier");
  }
  EXPECT_EQ(list_folder(folder_), Lines{"файл"});
}

TEST_F(WindowsFiles, AWriterThatCameFirstIsNoticed) {
  const platform::Handle writer = platform::open_existing(file_, GENERIC_WRITE);
  const WatchedFile loaded(file_);
  while (!loaded.stamp().is_settled) Sleep(10);
  const uint64_t before = loaded.stamp().value;
  DWORD written = 0;
  ASSERT_TRUE(WriteFile(writer.get(), "E", 1, &written, nullptr));
  EXPECT_NE(loaded.stamp().value, before);
}

TEST_F(WindowsFiles, OnlyAFileIsReplaced) {
  write_file("NUL", as_bytes("lost"));
  EXPECT_TRUE(fails_with("cannot write", [&] { write_file(folder_, as_bytes("later")); }));
  EXPECT_TRUE(fails_with("cannot write", [&] { write_file(file_ + "/a/b", as_bytes("later")); }));
  EXPECT_TRUE(platform::may_write_in(folder_));
  EXPECT_FALSE(platform::may_write_in(folder_ + "/absent"));
  EXPECT_EQ(list_folder(folder_), Lines{"файл"});
}

TEST_F(WindowsFiles, ACacheThatOthersCanWriteIsNotUsed) {
  const Options options{.cache_dir = folder_ + "\\cache"};
  DiskCache(options, "topic", "owner").write(1, "entry");
  EXPECT_EQ(DiskCache(options, "topic", "owner").read(1), "entry");
  open_to_everyone(options.cache_dir);
  const DiskCache shared(options, "topic", "owner");
  EXPECT_NE(shared.distrust(), "");
  EXPECT_EQ(shared.read(1), std::nullopt);
}

TEST_F(WindowsFiles, ALibraryIsNotTakenFromTheWorkingFolder) {
  const std::string copy = folder_ + "/planted.dll";
  write_file(copy, MappedFile(platform::own_binary()).bytes());
  const std::filesystem::path earlier = std::filesystem::current_path();
  std::filesystem::current_path(platform::to_path(folder_));
  std::string cause;
  EXPECT_FALSE(platform::Library::open("planted.dll", cause));
  std::filesystem::current_path(earlier);
  EXPECT_TRUE(cause.starts_with("planted.dll: "));
  EXPECT_NE(platform::Library::open("kernel32.dll", cause)->find<void>("Sleep"), nullptr);
}

}  // namespace
}  // namespace skiff
