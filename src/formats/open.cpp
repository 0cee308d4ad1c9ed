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
#include "formats/tflite/import.h"

namespace skiff {
namespace {

/// A model's graph, and the ways to reach its weights.
struct ModelSource {
  Bytes graph;
  Bytes parameters;
  std::string path;                         ///< empty for a model from memory
  std::shared_ptr<const WatchedFile> file;  ///< that holds `graph`
  std::shared_ptr<const void> owner;        ///< of `graph`, if the application lends it
  std::string part;                         ///< as in PathAndPart

  std::string folder() const { return path.empty() ? "" : folder_of(path); }
};

struct Format {
  const char* name;
  const char* component;
  bool (*recognizes)(Bytes);
  Network (*import)(const ModelSource&);
  /// Its files may be archives of several models, and a path may name a part of one.
  bool has_parts = false;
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
    {"tflite", "tflite", tflite::is_model_or_bundle,
     [](const ModelSource& source) { return tflite::import_model(source.graph, source.part); },
     true},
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
  for (const Format& format : kFormats) {
    if ((!explanation.empty() && !format.has_parts) || !format.recognizes(source.graph)) continue;
    try {
      require(source.part.empty() || format.has_parts,
              "'{}' names a part, which only a TFLite model or a bundle has", source.part);
      Network network = format.import(source);
      network.path = source.path;
      return network;
    } catch (const Error&) {
      rethrow_within("cannot load " + subject);
    }
  }
  require(explanation.empty(), "{} {}", subject, explanation);
  if constexpr (kFormats.size() < std::size(kAllFormats)) {
    std::vector<std::string> names;
    for (const Format& format : kFormats) names.emplace_back(format.name);
    unsupported("{} is not in a format that this build reads: {}", subject, join(names, ", "));
  }
  fail("{} is not an ONNX, TFLite, Paddle or Paddle-Lite model", subject);
}

}  // namespace

Network open_model(const std::string& path) {
  const auto [whole, part] = split_local_part(path);
  const std::string graph = locate_graph(whole);
  const FileLedger ledger;
  const auto file = std::make_shared<const WatchedFile>(graph);
  Network network = import({file->mapping().bytes(), {}, graph, file, nullptr, part});
  network.files = ledger.inputs();
  return network;
}

Network open_model(Bytes model, Bytes parameters) { return import({model, parameters}); }

Network open_model_in_place(Bytes model, const std::shared_ptr<const void>& owner) {
  return import({.graph = model, .owner = owner});
}

}  // namespace skiff
