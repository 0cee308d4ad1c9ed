// Gets a picture file's bytes from a path, a pipe or the caller, and hands out its pages.
#include "skiff/vision/pages.h"

#include <cmath>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <optional>

#include "platform/path.h"
#include "vision/files/formats.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

constexpr size_t kMaxStreamBytes = size_t{1} << 30;

/// `read(to, most)` returns fewer than `most` only at the end.
template <class Read>
std::string read_stream(const Read& read) {
  std::string bytes;
  for (size_t most = kSignatureBytes;; most = size_t{1} << 16) {
    const size_t before = bytes.size();
    bytes.resize(before + most);
    bytes.resize(before + read(&bytes[before], most));
    if (before == 0) format_of(bytes);  // so as not to wait for the end of what is no picture
    require(bytes.size() <= kMaxStreamBytes, "a stream is limited to 1 GiB; save it as a file");
    if (bytes.size() < before + most) return bytes;
  }
}

std::string read_standard_input() {
  return read_stream([](char* to, size_t most) {
    std::clearerr(stdin);
    const size_t count = std::fread(to, 1, most, stdin);
    require(std::ferror(stdin) == 0, "reading standard input failed");
    return count;
  });
}

std::string read_pipe(const std::string& path) {
  std::ifstream pipe(platform::to_path(path), std::ios::binary);
  require(pipe.is_open(), "it cannot be opened");
  return read_stream([&](char* to, size_t most) {
    pipe.read(to, static_cast<std::streamsize>(most));
    require(!pipe.bad(), "reading it failed");
    return static_cast<size_t>(pipe.gcount());
  });
}

bool is_pipe(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_other(platform::to_path(path), absent);
}

Image only_page(const Pages& pages, const std::string& name) {
  require(pages.size() == 1,
          "{} has {} pages; take each from vision.pages in Python, or vision::Pages in C++", name,
          pages.size());
  return pages.at(0);
}

}  // namespace

class [[gnu::visibility("hidden")]] Pages::File {
 public:
  File(const std::string& path, const PageOptions& options) : path_(path) {
    if (path != "-" && !is_pipe(path)) {
      const platform::File file(path);
      status_ = file.status();
      mapped_.emplace(file);
    }
    within(skiff::format("cannot read '{}'", path), [&] {
      if (!mapped_) copied_ = path == "-" ? read_standard_input() : read_pipe(path);
      open(options);
    });
  }
  File(Bytes bytes, const PageOptions& options) : copied_(as_text(bytes)) { open(options); }

  int count() const { return decoder_.count; }

  Image page(int index) {
    require(index >= 0 && index < count(), "there is no page at index {} of {}", index, count());
    const auto decode = [&] {
      const std::lock_guard lock(mutex_);
      check_unchanged();
      Image image = decoder_.decode(index);
      evict();  // or a long file would fill memory page by page
      return image;
    };
    const std::string context = describe(index);
    return context.empty() ? decode() : within("cannot read " + context, decode);
  }

 private:
  Bytes bytes() const { return mapped_ ? mapped_->bytes() : as_bytes(copied_); }

  void evict() const {
    if (mapped_) mapped_->evict(bytes());
  }

  void open(const PageOptions& options) {
    require(options.dpi >= 0 && std::isfinite(options.dpi), "{} dpi is no resolution", options.dpi);
    decoder_ = open_decoder(
        format_of(as_text(bytes())), bytes(), [this] { evict(); }, options);
    require(count() > 0, "the file has no pages");
  }

  /// Reading the lost end of a mapped file would kill the process.
  void check_unchanged() const {
    const auto now = mapped_ ? platform::file_status(path_) : std::nullopt;
    require(!now || !now->is_same_file(status_) ||
                (now->bytes == status_.bytes && now->modified == status_.modified),
            "the file has changed since it was opened");
  }

  std::string describe(int index) const {
    std::string file = path_.empty() ? "" : "'" + path_ + "'";
    if (count() == 1) return file;
    return skiff::format("page {}{}{}", index + 1, file.empty() ? "" : " of ", file);
  }

  std::string path_;  ///< empty for the caller's bytes
  std::optional<MappedFile> mapped_;
  platform::FileStatus status_;
  std::string copied_;
  PageDecoder decoder_;
  std::mutex mutex_;
};

Pages Pages::read(const std::string& path, const PageOptions& options) {
  return Pages(std::make_shared<File>(path, options));
}

Pages Pages::decode(std::span<const std::byte> file, const PageOptions& options) {
  return Pages(std::make_shared<File>(file, options));
}

int Pages::size() const { return file_->count(); }
Image Pages::at(int index) const { return file_->page(index); }

Image Image::read(const std::string& path) {
  return only_page(Pages::read(path), "'" + path + "'");
}

Image Image::decode(std::span<const std::byte> file) {
  return only_page(Pages::decode(file), "the file");
}

void Image::write(const std::string& path) const {
  write_file(path, as_bytes(encode_picture(*this, path)));
}

}  // namespace skiff::vision
