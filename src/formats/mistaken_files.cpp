#include "formats/mistaken_files.h"

#include <array>

namespace skiff {
namespace {

using namespace std::string_view_literals;

struct FileSignature {
  size_t offset;
  std::string_view magic;
  std::string_view also;  ///< must occur too, near the beginning
  std::string_view explanation;
};

constexpr std::string_view kCheckpoint =
    "is a training checkpoint, which holds weights but no graph: export the model for inference, "
    "with paddle.jit.save or torch.onnx.export";
constexpr std::string_view kWebPage = "is a web page, not the file it shows: download the raw file";
constexpr std::string_view kArchive =
    "is an archive: unpack it, and open the folder that comes out";
constexpr std::string_view kPicture = "is a picture, not a model";

constexpr auto kSignatures = std::to_array<FileSignature>({
    {0, "version https://git-lfs", "",
     "is a Git LFS pointer, not the file it stands for: fetch that with `git lfs pull`"},
    {0, "PK\x03\x04", "data.pkl", kCheckpoint},
    {0, "PK\x03\x04", "", kArchive},
    {0, "\x1f\x8b\x08", "", kArchive},
    {0, "BZh", "1AY&SY", kArchive},
    {0,
     "\xfd"
     "7zXZ",
     "", kArchive},
    {0, "7z\xbc\xaf", "", kArchive},
    {0, "Rar!\x1a", "", kArchive},
    {257, "ustar", "", kArchive},
    {0, "\x80\x02", "", kCheckpoint},  // Python's pickle, protocols 2 to 5
    {0, "\x80\x03", "", kCheckpoint},
    {0, "\x80\x04", "", kCheckpoint},
    {0, "\x80\x05", "", kCheckpoint},
    {4, "\0\0\0\0{\""sv, "", kCheckpoint},  // safetensors
    {0, "\x01\0\0\0\0\0\0\0\0\0\0\0"sv, "feed",
     "is half of the oldest Paddle-Lite format (__model__.nb and param.nb), which Skiff does not "
     "read: open the Paddle model that it was made from"},
    {0, "\x89HDF", "", "is a Keras model: export it as ONNX"},
    {0, "LITERTLM", "", "is a LiteRT-LM container: open the .tflite file that it was made from"},
    {4, "ORTM", "", "is in ONNX Runtime's own format: open the .onnx file that it was made from"},
    {0, "<!DOCTYPE", "", kWebPage},
    {0, "<!doctype", "", kWebPage},
    {0, "<html", "", kWebPage},
    {0, "\xff\xd8\xff", "", kPicture},
    {0, "\x89PNG", "", kPicture},
    {0, "\x93NUMPY", "", "is a NumPy array, not a model"},
    {0, "\xff\xfe{\0"sv, "", "is UTF-16 text: save it as UTF-8"},
});

}  // namespace

std::string_view explain_non_model(Bytes content) {
  if (content.empty()) return "is empty";
  std::string_view head = as_text(content).substr(0, 512);
  if (head.starts_with("\n\n\n"))
    head.remove_prefix(std::min(head.find_first_not_of('\n'), head.size()));
  for (const FileSignature& signature : kSignatures) {
    if (head.size() > signature.offset &&
        head.substr(signature.offset).starts_with(signature.magic) &&
        head.find(signature.also) != std::string_view::npos) {
      return signature.explanation;
    }
  }
  return {};
}

}  // namespace skiff
