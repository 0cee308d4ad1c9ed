#include "formats/open.h"

#include "base/error.h"
#include "base/watched_file.h"
#include "formats/locate.h"
#include "formats/native/native.h"
#include "formats/onnx/import.h"
#include "formats/paddle/import.h"
#include "formats/paddle/lite/import.h"
#include "formats/recognize.h"

namespace skiff {
namespace {

/// A model's graph, and the ways to reach its weights.
struct Source {
  Bytes graph;
  Bytes parameters;
  std::string path;                         ///< empty for a model from memory
  std::shared_ptr<const WatchedFile> file;  ///< that holds `graph`

  std::string folder() const { return path.empty() ? "" : folder_of(path); }
};

struct Format {
  const char* name;
  bool (*recognizes)(Bytes);
  Network (*import)(const Source&);
};

template <Network (*Import)(Bytes, const paddle::Parameters&)>
Network import_paddle(const Source& source) {
  const std::string path = source.path.empty() ? "" : locate_parameters(source.path);
  if (path.empty()) return Import(source.graph, {source.parameters, source.folder()});
  const MappedFile file(path);
  const std::string_view explanation = explain_non_model(file.bytes());
  // A model without weights is saved with an empty file.
  require(explanation.empty() || file.bytes().empty(), "its weights file '{}' {}", name_of(path),
          explanation);
  return Import(source.graph, {file.bytes(), file.bytes().empty() ? source.folder() : ""});
}

constexpr Format kAllFormats[]{
    {"skiff", native::is_model,
     [](const Source& source) {
       return source.file ? native::read(source.file) : native::read(source.graph);
     }},
    {"paddle-lite", paddle::is_lite_model,
     [](const Source& source) { return paddle::import_lite(source.graph); }},
    {"paddle-json", paddle::is_json_program, import_paddle<paddle::import_json>},
    {"paddle", paddle::is_protobuf_program, import_paddle<paddle::import_protobuf>},
    {"onnx", onnx::is_model,
     [](const Source& source) {
       return onnx::import_model(source.graph, source.path,
                                 source.file ? &source.file->mapping() : nullptr);
     }},
};
constexpr auto kFormats =
    rows_where<kAllFormats, [](const Format& format) { return is_built(format.name); }>();

Network import(const Source& source) {
  const std::string subject = source.path.empty() ? "the model" : "'" + source.path + "'";
  if constexpr (kHasImporter) {
    const std::string_view explanation = explain_non_model(source.graph);
    require(explanation.empty(), "{} {}", subject, explanation);
  }
  for (const Format& format : kFormats) {
    if (!format.recognizes(source.graph)) continue;
    try {
      Network network = format.import(source);
      network.path = source.path;
      return network;
    } catch (const Error&) {
      rethrow_within("cannot load " + subject);
    }
  }
  if constexpr (kIsTrimmed) {
    std::vector<std::string> names;
    for (const Format& format : kFormats) names.emplace_back(format.name);
    unsupported("{} is not in a format that this trimmed library reads: {}", subject,
                join(names, ", "));
  }
  fail("{} is not an ONNX, Paddle or Paddle-Lite model", subject);
}

Network import_file(const std::string& path) {
  const auto file = std::make_shared<const WatchedFile>(path);
  return import({file->mapping().bytes(), {}, path, file});
}

}  // namespace

Network open_model(const std::string& path) {
  // A packed model is one file, so a library that reads no other does not search.
  const std::string graph = kHasImporter ? locate_graph(path) : path;
  if constexpr (kIsTrimmed) return import_file(graph);
  const FileLedger ledger;
  Network network = import_file(graph);
  network.files = ledger.inputs();
  return network;
}

Network open_model(Bytes model, Bytes parameters) { return import({model, parameters}); }

}  // namespace skiff
