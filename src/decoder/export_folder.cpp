#include "decoder/export_folder.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "passes/decoder/eager.h"
#include "runtime/model_state.h"

namespace skiff {
namespace decoding {
namespace {

using Json = nlohmann::json;

/// Null if there is no such file.
Json read_config(const std::string& path) {
  if (!is_file(path)) return {};
  std::string text(as_text(MappedFile(path).bytes()));
  // Python writes these, and JSON lacks them. No value that is read here is one.
  for (const std::string_view word : {"Infinity", "NaN"}) {
    for (size_t at = 0; (at = text.find(word, at)) != std::string::npos;) {
      text.replace(at, word.size(), word.size(), ' ')[at] = '0';
    }
  }
  Json config = Json::parse(text, nullptr, false, true);
  require(config.is_object(), "'{}' is not a JSON object in UTF-8", path);
  return config;
}

/// Null where the path leads nowhere.
Json at(const Json& config, const char* pointer) {
  const Json::json_pointer path(pointer);
  return config.contains(path) ? config[path] : Json();
}

/// The file that GenAI's settings name for a part, or empty.
std::string genai_file(const std::string& folder, const char* pointer) {
  const Json name = at(read_config(folder + "/genai_config.json"), pointer);
  return name.is_string() ? folder + "/" + name_of(name.get<std::string>()) : "";
}

std::string find_decoder(const std::string& folder) {
  if (std::string named = genai_file(folder, "/model/decoder/filename"); is_file(named))
    return named;
  for (const char* place : {"/", "/onnx/"}) {
    for (const char* stem : {"decoder_model_merged", "model", "decoder_model"}) {
      for (const char* suffix : {".onnx", ".skiff"}) {
        std::string path = skiff::format("{}{}{}{}", folder, place, stem, suffix);
        if (is_file(path)) return path;
      }
    }
  }
  return folder;
}

/// Optimum's file for another part, with the same suffix, such as "_quantized.onnx"; or empty.
std::string sibling(const std::string& decoder, std::string_view stem) {
  const std::string name = name_of(decoder);
  for (const std::string_view own : {"decoder_model_merged", "decoder_model"}) {
    if (name.starts_with(own)) {
      return skiff::format("{}/{}{}", folder_of(decoder), stem, name.substr(own.size()));
    }
  }
  return {};
}

int64_t stated_limit(const std::string& decoder) {
  const std::string folder = folder_of(decoder);
  const Json genai = at(read_config(folder + "/genai_config.json"), "/model/context_length");
  if (genai.is_number_integer()) return genai.get<int64_t>();
  Json config = read_config(folder + "/config.json");
  if (config.is_null() && name_of(folder).starts_with("onnx")) {
    config = read_config(folder_of(folder) + "/config.json");
  }
  // T5 states n_positions, but its positions are relative and have no end.
  if (config.contains("relative_attention_num_buckets")) return 0;
  for (const char* key : {"/max_target_positions", "/max_position_embeddings", "/n_positions",
                          "/text_config/max_position_embeddings", "/max_seq_len"}) {
    if (const Json limit = at(config, key); limit.is_number_integer()) return limit.get<int64_t>();
  }
  return 0;
}

bool reads_encoder(const Model& model) {
  return std::any_of(model.inputs().begin(), model.inputs().end(), [](const TensorInfo& input) {
    const Role role = role_of(input.name);
    return role == Role::kEncoded || role == Role::kCrossCache;
  });
}

}  // namespace

DecoderModels completed(DecoderModels models) {
  const std::string path = models.decoder.path();
  const auto load = [&](const std::string& file, const char* lacks) {
    if (!is_file(file)) {
      fail("{}{}", lacks, file.empty() ? "" : skiff::format(", and there is no '{}'", file));
    }
    return Model::load(file, models.decoder.state().limits);
  };
  if (!models.with_past && !takes_cache(models.decoder.inputs())) {
    models.with_past = load(sibling(path, "decoder_with_past_model"),
                            "the model takes no key-value cache (Optimum exports one with a task "
                            "that ends in -with-past)");
  }
  if (!models.encoder && reads_encoder(models.decoder)) {
    const std::string named =
        path.empty() ? "" : genai_file(folder_of(path), "/model/encoder/filename");
    models.encoder = load(named.empty() ? sibling(path, "encoder_model") : named,
                          "the decoder needs its encoder");
  }
  require(models.max_length >= 0, "max_length cannot be {}", models.max_length);
  if (models.max_length == 0 && !path.empty()) {
    models.max_length = std::max<int64_t>(stated_limit(path), 0);
  }
  return models;
}

}  // namespace decoding

DecoderModels DecoderModels::load(const std::string& path, const Limits& limits) {
  return {Model::load(is_folder(path) ? decoding::find_decoder(path) : path, limits)};
}

}  // namespace skiff
