#include "formats/open.h"

#include "base/components.h"
#include "base/error.h"
#include "base/watched_file.h"
#include "formats/locate.h"
#include "formats/mistaken_files.h"
#include "formats/native/native.h"
#include "formats/onnx/import.h"
#include "formats/paddle/import.h"
#include "formats/paddle/lite/import.h"

namespace skiff {
namespace {

/// A model's graph, and the ways to reach its weights.
struct ModelSource {
  Bytes graph;
  Bytes parameters;
  std::string path;                         ///< empty for a model from memory
  std::shared_ptr<const WatchedFile> file;  ///< that holds `graph`
  std::shared_ptr<const void> owner;        ///< of `graph`, if the application lends it

  std::string folder() const { return path.empty() ? "" : folder_of(path); }
};

struct Format {
  const char* name;
  const char* component;
  bool (*recognizes)(Bytes);
  Network (*import)(const ModelSource&);
};

template <Network (*Import)(Bytes, const paddle::Parameters&)>
Network import_paddle(const ModelSource& source) {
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
    {"skiff", "native", native::is_model,
     [](const ModelSource& source) {
       return source.file ? native::read(source.file) : native::read(source.graph, source.owner);
     }},
    {"paddle-lite", "nb", paddle::is_lite_model,
     [](const ModelSource& source) { return paddle::import_lite(source.graph); }},
    {"paddle-json", "paddle", paddle::is_json_program, import_paddle<paddle::import_json>},
    {"paddle", "paddle", paddle::is_protobuf_program, import_paddle<paddle::import_protobuf>},
    {"onnx", "onnx", onnx::is_model,
     [](const ModelSource& source) {
       return onnx::import_model(source.graph, source.path,
                                 source.file ? &source.file->mapping() : nullptr);
     }},
};
constexpr auto kFormats =
    rows_where<kAllFormats, [](const Format& format) { return has_component(format.component); }>();

Network import(const ModelSource& source) {
  const std::string subject = source.path.empty() ? "the model" : "'" + source.path + "'";
  const std::string_view explanation = explain_non_model(source.graph);
  require(explanation.empty(), "{} {}", subject, explanation);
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
  if constexpr (kFormats.size() < std::size(kAllFormats)) {
    std::vector<std::string> names;
    for (const Format& format : kFormats) names.emplace_back(format.name);
    unsupported("{} is not in a format that this build reads: {}", subject, join(names, ", "));
  }
  fail("{} is not an ONNX, Paddle or Paddle-Lite model", subject);
}

}  // namespace

Network open_model(const std::string& path) {
  const std::string graph = locate_graph(path);
  const FileLedger ledger;
  const auto file = std::make_shared<const WatchedFile>(graph);
  Network network = import({file->mapping().bytes(), {}, graph, file});
  network.files = ledger.inputs();
  return network;
}

Network open_model(Bytes model, Bytes parameters) { return import({model, parameters}); }

Network open_model_in_place(Bytes model, const std::shared_ptr<const void>& owner) {
  return import({.graph = model, .owner = owner});
}

}  // namespace skiff
