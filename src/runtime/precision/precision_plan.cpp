#include "runtime/precision/precision_plan.h"

#include "base/error.h"
#include "base/file.h"
#include "base/parse.h"
#include "runtime/model_state.h"

namespace skiff {
namespace {

constexpr std::string_view kTitle = "skiff precision plan ";
constexpr std::string_view kVersion = "1";
constexpr std::string_view kKeyword = "fp32";
constexpr std::string_view kBlanks = " \t";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string escaped(std::string_view name) {
  std::string text;
  for (size_t i = 0; i < name.size(); ++i) {
    const auto byte = static_cast<unsigned char>(name[i]);
    const bool outer_space = byte == ' ' && (i == 0 || i + 1 == name.size());
    text += byte < ' ' || byte == '%' || outer_space ? format("%{:02X}", int{byte})
                                                     : std::string(1, name[i]);
  }
  return text;
}

std::string unescaped(std::string_view text) {
  std::string name;
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = text[i];
    if (byte == '%' && i + 2 < text.size()) {
      if (const auto code = parse_integer<unsigned char>(text.substr(i + 1, 2), 16)) {
        byte = *code;
        i += 2;
      }
    }
    name += static_cast<char>(byte);
  }
  return name;
}

}  // namespace

std::vector<std::string> read_precision_plan(const std::string& path) {
  std::vector<std::string> layers;
  bool titled = false;
  int number = 0;
  for (const std::string& whole_line : read_lines(path)) {
    ++number;
    const std::string_view line = trimmed(whole_line);
    if (line.empty() || line.starts_with('#')) continue;
    if (titled) {
      require(line.substr(0, line.find_first_of(kBlanks)) == kKeyword,
              "'{}', line {}: expected '{} LAYER', found '{}'", path, number, kKeyword, line);
      layers.push_back(unescaped(trimmed(line.substr(kKeyword.size()))));
      continue;
    }
    if (!line.starts_with(kTitle)) break;
    require(line.substr(kTitle.size()) == kVersion,
            "'{}' is a precision plan of version {}, and this release reads version {}", path,
            line.substr(kTitle.size()), kVersion);
    titled = true;
  }
  require(titled, "'{}' is not a precision plan: it does not begin with '{}{}'", path, kTitle,
          kVersion);
  return layers;
}

void write_precision_plan(const std::string& path, std::span<const std::string> fp32_layers) {
  std::string text = skiff::format("{}{}\n", kTitle, kVersion);
  for (const std::string& layer : fp32_layers) {
    text += skiff::format("{} {}\n", kKeyword, escaped(layer));
  }
  write_file(path, as_bytes(text));
}

std::vector<std::string> planned_fp32_layers(const Model::State& model, const std::string& path) {
  if (path.empty()) return model.network.fp32_layers;
  std::vector<std::string> layers = read_precision_plan(path);
  for (const std::string& layer : layers) {
    require(std::binary_search(model.layer_names.begin(), model.layer_names.end(), layer),
            "the precision plan '{}' is for another model: this one has no layer '{}'", path,
            layer);
  }
  return layers;
}

}  // namespace skiff
