// The slots are those of TFLite Support's metadata_schema.fbs, and of MediaPipe's schemas for its
// detectors and segmenters.
#include "formats/tflite/metadata.h"

#include "formats/tflite/custom_options.h"
#include "formats/tflite/zip.h"

namespace skiff::tflite {
namespace {

template <class List>
std::string with_commas(const List& numbers) {
  std::vector<std::string> parts;
  parts.reserve(numbers.size());
  for (const auto number : numbers) parts.push_back(skiff::format("{}", number));
  return join(parts, ",");
}

std::string floats_at(const FlatTable& table, int slot) {
  return with_commas(table.numbers<std::vector<float>, float>(slot));
}

class MetadataReader {
 public:
  MetadataReader(Bytes file, Budget& budget) : budget_(budget) {
    for (const ZipEntry& entry : list_zip(file)) files_[entry.name] = entry;
  }

  void add_quantization(std::string_view role, const Subgraph& graph, const Ints& tensors) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      const TensorDef& tensor = graph.tensors[tensors[i]];
      if (!tensor.is_quantized()) continue;
      set(skiff::format("{}.{}.scale", role, i), with_commas(tensor.quantization.scales));
      set(skiff::format("{}.{}.zero_point", role, i), with_commas(tensor.quantization.zero_points));
      if (size_of(tensor.dtype()) > 1 || tensor.quantization.scales.size() != 1) continue;
      const int64_t lowest =
          (tensor.dtype() == DType::kInt8 ? INT8_MIN : 0) - tensor.quantization.zero_points[0];
      const auto real = [&](int64_t level) {
        return static_cast<float>(level) * tensor.quantization.scales[0];
      };
      set(skiff::format("{}.{}.range", role, i),
          with_commas(std::array{real(lowest), real(lowest + UINT8_MAX)}));
    }
  }

  /// Converters put the outputs in any order, and may quantise them.
  void add_detections(const Subgraph& graph) {
    std::map<int64_t, int64_t> roles;
    for (const OperatorDef& op : graph.operators) {
      const bool detects = op.name == "TFLite_Detection_PostProcess" && op.outputs.size() == 4;
      if (detects)
        set("detections.classes",
            skiff::format("{}", CustomOptions(op.custom_options).count("num_classes")));
      for (size_t i = 0; i < op.outputs.size(); ++i) {
        if (detects) roles[op.outputs[i]] = static_cast<int64_t>(i);
        if (op.name.ends_with("QUANTIZE") && !op.inputs.empty() && roles.contains(op.inputs[0])) {
          roles[op.outputs[i]] = roles[op.inputs[0]];
        }
      }
    }
    Ints outputs(4, -1);
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      if (roles.contains(graph.outputs[i]))
        outputs[roles[graph.outputs[i]]] = static_cast<int64_t>(i);
    }
    if (std::count(outputs.begin(), outputs.end(), -1) == 0)
      set("detections", with_commas(outputs));
  }

  /// ModelMetadata: 3 subgraphs {2 inputs, 3 outputs, 9 custom {0 name, 1 data}}, and its texts.
  void add_model(const FlatTable& model, int64_t subgraph) {
    for (const auto& [slot, key] : {std::pair{0, "name"},
                                    {1, "description"},
                                    {2, "version"},
                                    {4, "author"},
                                    {5, "license"}}) {
      set(key, model.string(slot));
    }
    const std::vector<FlatTable> subgraphs = model.records(3);
    if (subgraph >= std::ssize(subgraphs)) return;
    for (const auto& [slot, role] : {std::pair{2, "input"}, {3, "output"}}) {
      int index = 0;
      for (const FlatTable& tensor : subgraphs[subgraph].records(slot)) {
        add_tensor(skiff::format("{}.{}.", role, index++), tensor);
      }
    }
    for (const FlatTable& custom : subgraphs[subgraph].records(9)) {
      const std::string name = custom.string(0);
      if (name != "DETECTOR_METADATA" && name != "SEGMENTER_METADATA") continue;
      FlatBuffer buffer(custom.bytes(1));
      name == "DETECTOR_METADATA" ? add_detector(FlatTable(buffer))
                                  : add_segmenter(FlatTable(buffer));
    }
  }

  Metadata metadata;

 private:
  void set(const std::string& key, std::string_view value) {
    budget_.spend(std::ssize(value));
    if (!value.empty()) metadata.try_emplace("tflite." + key, value);
  }

  /// TensorMetadata: 0 name, 4 process units {0 kind, 1 options}, 6 files {0 name, 2 type}.
  void add_tensor(const std::string& prefix, const FlatTable& tensor) {
    enum : uint8_t { kNormalization = 1, kThreshold = 3 };
    enum : uint8_t { kAxisLabels = 2, kValueLabels = 3 };
    set(prefix + "name", tensor.string(0));
    for (const FlatTable& unit : tensor.records(4)) {
      const FlatTable options = unit.record(1);
      const auto kind = unit.number<uint8_t>(0);
      if (kind == kNormalization) {
        set(prefix + "mean", floats_at(options, 0));
        set(prefix + "std", floats_at(options, 1));
      } else if (kind == kThreshold) {
        set(prefix + "threshold", skiff::format("{}", options.number<float>(0)));
      }
    }
    // Further files of labels are translations.
    for (const FlatTable& file : tensor.records(6)) {
      const auto type = file.number<uint8_t>(2);
      const auto entry = files_.find(file.string(0));
      if (entry == files_.end() || (type != kAxisLabels && type != kValueLabels)) continue;
      budget_.spend(entry->second.size);
      const Tensor text = unzip(entry->second);
      set(prefix + "labels", std::string(static_cast<const char*>(text.data()), text.bytes()));
    }
  }

  /// ObjectDetectorOptions: 1 {0 {0 anchors {x, y, width, height}}}, 2 decoding {6 to 9 the scales
  /// of the same four, 10 whether sizes are exponential, 11 whether scores need a sigmoid}.
  void add_detector(const FlatTable& options) {
    std::vector<float> anchors;
    for (const FlatTable& anchor : options.record(1).record(0).records(0)) {
      for (int slot = 0; slot < 4; ++slot) anchors.push_back(anchor.number<float>(slot));
    }
    set("anchors", with_commas(anchors));
    const FlatTable decoding = options.record(2);
    std::vector<float> scales;
    for (int slot = 6; slot <= 9; ++slot) scales.push_back(decoding.number<float>(slot));
    set("anchors.scales", with_commas(scales));
    set("anchors.exponential", decoding.number<uint8_t>(10) != 0 ? "yes" : "no");
    set("activation", decoding.number<uint8_t>(11) != 0 ? "sigmoid" : "none");
  }

  /// ImageSegmenterOptions: 0 activation.
  void add_segmenter(const FlatTable& options) {
    const auto code = options.number<uint8_t>(0);
    set("activation", code == 1 ? "sigmoid" : code == 2 ? "softmax" : "none");
  }

  Budget& budget_;
  std::map<std::string_view, ZipEntry> files_;
};

}  // namespace

Metadata read_metadata(const ModelDef& model, int64_t subgraph, Bytes file, Budget& budget) try {
  MetadataReader reader(file, budget);
  const Subgraph& graph = model.subgraph(subgraph);
  reader.add_quantization("input", graph, graph.inputs);
  reader.add_quantization("output", graph, graph.outputs);
  reader.add_detections(graph);
  if (const auto stored = model.metadata.find("TFLITE_METADATA"); stored != model.metadata.end()) {
    FlatBuffer buffer(stored->second);
    reader.add_model(FlatTable(buffer), subgraph);
  }
  return std::move(reader.metadata);
} catch (const Error&) {
  rethrow_within("its metadata");
}

}  // namespace skiff::tflite
