// Opens a native file: its header, its tensors, and what surrounds the graph.
#include <atomic>
#include <cstring>

#include "base/convert.h"
#include "base/hash.h"
#include "base/math.h"
#include "formats/native/layout.h"
#include "formats/native/narrow_weights.h"
#include "formats/native/native.h"
#include "formats/native/read_graph.h"

namespace skiff::native {
namespace {

/// Shape rules read small tensors at any time, so those are checked at once, and copied.
constexpr size_t kCopiedBytes = 256;

bool is_aligned(Bytes bytes, DType dtype) {
  return reinterpret_cast<uintptr_t>(bytes.data()) % size_of(dtype) == 0;
}

struct StoredBytes {
  Bytes bytes;
  uint64_t expected;

  bool is_whole() const { return checksum(bytes) == expected; }
  void check() const {
    require(is_whole(), "the model's file is damaged: a weight fails its checksum");
  }
};

/// A file's bytes, which its tensors keep alive.
struct ModelBytes {
  Bytes bytes;
  std::shared_ptr<const WatchedFile> file;
  std::shared_ptr<const void> owner;  ///< without a file
  std::vector<StoredBytes> in_place;  ///< the tensors that are used where they lie
  uint64_t opened_stamp = 0;
  std::atomic<uint64_t> checked_stamp = 0;

  /// A new stamp may only mean a new name or mode, so the checksums decide. Threads that race both
  /// do the work. A lock could be held across a fork.
  void check_weights() {
    const WatchedFile::Stamp stamp = file->stamp();
    if (stamp.value == checked_stamp) return;
    for (const StoredBytes& extent : in_place) {
      require(extent.is_whole(), "'{}' {}: a weight fails its checksum", file->path(),
              stamp.value == opened_stamp ? "is damaged" : "was overwritten while it was loaded");
    }
    if (stamp.is_settled) checked_stamp = stamp.value;
  }

  void check_file() {
    if (file->stamp().value != opened_stamp) check_weights();
  }
};

Bytes checked_index_bytes(Bytes file) {
  Header header;
  require(file.size() >= sizeof header, "the file is truncated");
  std::memcpy(&header, file.data(), sizeof header);
  require(header.magic == kMagic, "the file is damaged: its line ends were changed, as for text");
  if (header.version != kVersion) {
    unsupported("it has version {} of the format, and this release reads version {}",
                header.version, kVersion);
  }
  require(header.file_bytes == file.size(),
          "the file is truncated or damaged: expected {} bytes, found {}", header.file_bytes,
          file.size());
  const Bytes rest = file.subspan(sizeof header);
  require(header.index_bytes <= rest.size() &&
              checksum(rest.first(header.index_bytes)) == header.index_checksum,
          "the file is damaged: its index fails its checksum");
  return rest.first(header.index_bytes);
}

/// Tensors lie in order and never overlap, so a small file cannot unfold to any size.
class TensorReader {
 public:
  TensorReader(const std::shared_ptr<ModelBytes>& content, size_t index_bytes)
      : content_(content),
        start_(round_up(static_cast<int64_t>(sizeof(Header) + index_bytes), kTensorAlignment)) {}

  Tensor read(const Record& stored) {
    const Type type = read_type(stored);
    require(type.is_fixed(), "a tensor has type {}", type);
    if (stored.has(TensorField::kScaleAxis)) return read_narrow(stored, type);
    const StoredBytes extent = locate(stored, type.bytes());
    // An Android package aligns a file to 4 bytes, which is too little for the widest elements.
    if (extent.bytes.size() > kCopiedBytes && type.dtype != DType::kBool &&
        is_aligned(extent.bytes, type.dtype)) {
      content_->in_place.push_back(extent);
      return Tensor::view(type.dtype, type.shape, extent.bytes.data(), content_);
    }
    extent.check();
    // A file's byte may hold any value, and a bool only 0 or 1.
    if (type.dtype == DType::kBool) {
      return convert(Tensor::view(DType::kUInt8, type.shape, extent.bytes.data()), type.dtype);
    }
    return Tensor::copy_of(type.dtype, type.shape, extent.bytes);
  }

 private:
  Tensor read_narrow(const Record& stored, const Type& type) {
    const uint64_t axis = stored.number(TensorField::kScaleAxis);
    require(axis < static_cast<uint64_t>(type.shape.rank()) &&
                (type.dtype == DType::kFloat16 || type.dtype == DType::kInt8),
            "a tensor of type {} cannot have scales along axis {}", type, axis);
    const Type scales{DType::kFloat32, {type.shape[static_cast<int>(axis)]}};
    const StoredBytes extent = locate(stored, scales.bytes() + type.bytes());
    extent.check();
    const std::byte* data = extent.bytes.data();
    Tensor weights =
        widen_weights({Tensor::view(type.dtype, type.shape, data + scales.bytes()),
                       Tensor::view(scales.dtype, scales.shape, data), static_cast<int>(axis)});
    if (content_->file) content_->file->mapping().evict(extent.bytes);
    return weights;
  }

  StoredBytes locate(const Record& stored, int64_t bytes) {
    const auto offset = static_cast<int64_t>(stored.number(TensorField::kOffset));
    require(offset >= used_ && offset % kTensorAlignment == 0 &&
                offset <= std::ssize(content_->bytes) - start_ - bytes,
            "a tensor is out of place");
    used_ = offset + bytes;
    return {content_->bytes.subspan(start_ + offset, bytes), stored.number(TensorField::kChecksum)};
  }

  const std::shared_ptr<ModelBytes>& content_;
  int64_t start_;
  int64_t used_ = 0;
};

std::vector<TensorInfo> read_ports(const Record& index, uint32_t field, const Graph& graph,
                                   const std::vector<ValueId>& ids) {
  const std::vector<std::string_view> stored = index.all(field);
  require(stored.size() == ids.size(), "{} inputs or outputs have {} names", ids.size(),
          stored.size());
  std::vector<TensorInfo> ports(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    const Record port(stored[i]);
    const Type type = read_type(port);
    ports[i].name = port.text(PortField::kName);
    ports[i].dtype = graph.dtype(ids[i]);
    if (type.ranked) ports[i].shape = type.shape;
  }
  return ports;
}

std::vector<std::string> read_names(const Record& index, uint32_t field) {
  std::vector<std::string> names;
  for (const std::string_view name : index.all(field)) names.emplace_back(name);
  require(std::is_sorted(names.begin(), names.end()), "the layers' names are out of order");
  return names;
}

Network read_content(const std::shared_ptr<ModelBytes>& content) {
  const Bytes index_bytes = checked_index_bytes(content->bytes);
  const Record index(as_text(index_bytes));
  TensorReader reader(content, index_bytes.size());
  std::vector<Tensor> tensors;
  for (const std::string_view stored : index.all(IndexField::kTensor)) {
    tensors.push_back(reader.read(Record(stored)));
  }
  Network network{.graph = read_graph(Record(index.text(IndexField::kGraph)), tensors),
                  .format = "skiff"};
  const Graph& graph = network.graph;
  network.inputs = read_ports(index, IndexField::kInput, graph, graph.inputs);
  network.outputs = read_ports(index, IndexField::kOutput, graph, graph.outputs);
  for (const std::string_view message : index.all(IndexField::kMetadata)) {
    const Record pair(message);
    network.metadata.emplace(pair.text(PairField::kKey), pair.text(PairField::kValue));
  }
  network.packed_layers = read_names(index, IndexField::kLayer);
  network.fp32_layers = read_names(index, IndexField::kFp32Layer);
  return network;
}

}  // namespace

bool is_model(Bytes content) {
  // Without the line end, so that a file that a transfer has spoilt is called damaged.
  return as_text(content).starts_with({kMagic.data(), kMagic.size() - 2});
}

Network read(const std::shared_ptr<const WatchedFile>& file) {
  const auto content = std::make_shared<ModelBytes>();
  content->bytes = file->mapping().bytes();
  content->file = file;
  content->opened_stamp = file->stamp().value;
  Network network = read_content(content);
  if (content->in_place.empty()) return network;  // which then has no more use for the file
  network.check_weights = [content] { content->check_weights(); };
  network.check_file = [content] { content->check_file(); };
  return network;
}

Network read(Bytes bytes, const std::shared_ptr<const void>& owner) {
  const auto content = std::make_shared<ModelBytes>();
  // Narrow weights are widened from where they lie, by their float scales.
  if (owner && is_aligned(bytes, DType::kFloat32)) {
    content->bytes = bytes;
    content->owner = owner;
  } else {
    const auto copy =
        std::make_shared<Tensor>(Tensor::copy_of(DType::kUInt8, {std::ssize(bytes)}, bytes));
    content->bytes = std::as_bytes(copy->values<uint8_t>());
    content->owner = copy;
  }
  Network network = read_content(content);
  for (const StoredBytes& extent : content->in_place) extent.check();
  return network;
}

}  // namespace skiff::native
