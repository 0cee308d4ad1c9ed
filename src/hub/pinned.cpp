#include "hub/pinned.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "hub/sha256.h"
#include "platform/path.h"
#include "platform/process.h"

namespace skiff::hub {
namespace {

struct OcrPin {
  std::string_view size, role;
  const char* commit;
  const char* sha256;
};

constexpr OcrPin kOcrPins[] = {
    {"small", "det", "28fe5895c24fd108c19eb3e8479f4ab385fbfc62",
     "d73e0058b7a8086bbd57f3d10b8bcd4ff95363f67e06e2762b5e814fe9c9410e"},
    {"small", "rec", "b8f84f0b80c529de40b4fbb3544b84fa7233a513",
     "5435fd747c9e0efe15a96d0b378d5bd157e9492ed8fd80edf08f30d02fa24634"},
    {"tiny", "det", "2ba1506c0380b8f0b03dd142459aac66d4421f6c",
     "193bab7a04fca699a6c82e6abb5b81bdb28177f0abd4062552b04908dafb19f8"},
    {"tiny", "rec", "2612ab37152ae0a677521bae4e1e3d4fb4cf7c30",
     "9ef676d6ed3c88256a2d92c640c44f25b0c40947e111b14b8be8f594091563e6"},
};

constexpr const char* kGraphFile = "inference.onnx";
constexpr const char* kSettingsFile = "inference.yml";

/// Where huggingface_hub keeps its cache. Asking it would add its start-up to every command.
std::string hub_cache_folder() {
  constexpr std::pair<const char*, const char*> kPlaces[] = {
      {"HF_HUB_CACHE", ""},
      {"HUGGINGFACE_HUB_CACHE", ""},
      {"HF_HOME", "/hub"},
      {"XDG_CACHE_HOME", "/huggingface/hub"}};
  std::string home = platform::environment_variable("USERPROFILE");
  if (home.empty()) home = platform::environment_variable("HOME");
  for (const auto& [variable, below] : kPlaces) {
    const std::string value = platform::environment_variable(variable);
    if (!value.empty()) return (value.starts_with("~/") ? home + value.substr(1) : value) + below;
  }
  return home + "/.cache/huggingface/hub";
}

std::string snapshot_folder(const PinnedModel& model) {
  std::string name = model.repository;
  name.replace(name.find('/'), 1, "--");
  return platform::to_utf8(platform::to_path(
      skiff::format("{}/models--{}/snapshots/{}", hub_cache_folder(), name, model.commit)));
}

bool holds_both_files(const std::string& folder) {
  return is_file(folder + "/" + kGraphFile) && is_file(folder + "/" + kSettingsFile);
}

/// Hashing takes longer than loading, so a receipt beside the snapshots stands in for it until the
/// file changes.
bool has_checksum(const std::string& snapshot, const std::string& sha256) {
  const platform::File file(snapshot + "/" + kGraphFile);
  const std::string stamp = skiff::format("{} {}", file.status().bytes, file.status().modified);
  const std::string notes = folder_of(folder_of(snapshot)) + "/skiff";
  const std::string receipt = notes + "/" + sha256;
  if (is_file(receipt) && as_text(MappedFile(receipt).bytes()) == stamp) return true;
  if (sha256_hex(MappedFile(file).bytes()) != sha256) return false;
  try {
    make_folders(notes);
    write_file(receipt, as_bytes(stamp));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a cache may be read-only
  }
  return true;
}

std::string advice(const PinnedModel& model, const std::string& folder) {
  const std::string link =
      skiff::format("https://huggingface.co/{}/resolve/{}", model.repository, model.commit);
  return skiff::format("Download {}/{} and {}/{} and put both in '{}'", link, kGraphFile, link,
                       kSettingsFile, folder);
}

/// Returns the snapshot's folder.
std::string download_pinned(const Client& client, const PinnedModel& model) try {
  const std::string address = skiff::format("hf://{}@{}", model.repository, model.commit);
  const std::string folder = client.list(address).folder;
  const std::string graph = folder + "/" + kGraphFile;
  const bool was_there = is_file(graph);
  client.download(address, folder, {kGraphFile, kSettingsFile});
  if (!was_there && !has_checksum(folder, model.sha256)) {
    remove_file(real_path(graph));
    remove_file(graph);
    fail("the hub sent a {} of {} whose SHA-256 is not {}", kGraphFile, model.repository,
         model.sha256);
  }
  return folder;
} catch (const Error& error) {
  fail("{}. {}", error.what(), advice(model, snapshot_folder(model)));
}

}  // namespace

PinnedModel pinned_ocr_model(std::string_view role, std::string_view size) {
  require(role == "det" || role == "rec", "an OCR model's role is det or rec, not '{}'", role);
  const auto* pin = std::ranges::find_if(
      kOcrPins, [&](const OcrPin& row) { return row.role == role && row.size == size; });
  require(pin != std::end(kOcrPins), "the OCR models' size is small or tiny, not '{}'", size);
  return {skiff::format("PaddlePaddle/PP-OCRv6_{}_{}_onnx", size, role), pin->commit, pin->sha256};
}

std::string fetch_pinned(const Client& client, const PinnedModel& model) {
  std::string folder = snapshot_folder(model);
  if (!holds_both_files(folder)) folder = download_pinned(client, model);
  std::string graph = folder + "/" + kGraphFile;
  require(has_checksum(folder, model.sha256),
          "'{}' is damaged or another model: its SHA-256 is not {}. {}", graph, model.sha256,
          advice(model, folder));
  return graph;
}

}  // namespace skiff::hub
