// Each source is written as if it had the program to itself. To share one, a source's macros are
// undefined after it, and the next gives its functions and types new names through macros.
#include "gpu/opencl/program_text.h"

#include <set>

#include "base/error.h"
#include "base/hash.h"

namespace skiff::gpu::opencl {
namespace {

constexpr std::pair<std::string_view, std::string_view> kKernelFiles[] = {
#include "kernel_files.inc"
};

std::string_view kernel_file(std::string_view name) {
  for (const auto& [known, text] : kKernelFiles) {
    if (known == name) return text;
  }
  fail("there is no OpenCL kernel file '{}'", name);
}

std::string own_text(const ProgramSource& source) {
  std::string text = source.prelude;
  for (const std::string_view name : source.files) {
    text.append(skiff::format("#line 1 \"{}.cl\"\n", name)).append(kernel_file(name));
  }
  return text;
}

/// The word that ends at the first of `enders` in the line, from `start` on.
std::string word_before(std::string_view line, std::string_view enders, size_t start = 0) {
  line = line.substr(0, line.find_first_of(enders, start));
  return std::string(line.substr(line.find_last_of(" (") + 1));
}

/// What a text defines. One that is missed fails to compile, as it is then defined twice.
struct Definitions {
  explicit Definitions(std::string_view text) {
    while (!text.empty()) {
      const size_t end = std::min(text.find('\n'), text.size() - 1);
      add(text.substr(0, end));
      text.remove_prefix(end + 1);
    }
  }

  void add(std::string_view line) {
    constexpr std::string_view kDefine = "#define ";
    if (line.starts_with(kDefine)) macros.insert(word_before(line, " (", kDefine.size()));
    if (line.starts_with("INLINE ")) names.insert(word_before(line, "("));
    if ((line.starts_with("typedef ") || line.starts_with("} ")) && line.ends_with(';'))
      names.insert(word_before(line, "[;"));
    if (!line.starts_with("DEFINE_ELEMENTS(")) return;
    for (const char* verb : {"load1_", "gather_", "scatter_"})
      names.insert(verb + word_before(line, ","));
  }

  std::set<std::string> macros;
  std::set<std::string> names{"run", "texels"};
};

}  // namespace

std::string program_text(std::span<const ProgramSource* const> sources) {
  std::string text = sources[0]->native_halves ? "#define NATIVE_HALVES\n" : "";
  text += kernel_file("common");
  if (sources.size() == 1) return text + own_text(*sources[0]);
  for (size_t index = 0; index < sources.size(); ++index) {
    const std::string own = own_text(*sources[index]);
    Definitions defined(own);
    for (const std::string& name : index > 0 ? defined.names : std::set<std::string>()) {
      text += skiff::format("#define {0} {0}_{1}\n", name, index);
      defined.macros.insert(name);
    }
    text += own;
    for (const std::string& macro : defined.macros) text += skiff::format("#undef {}\n", macro);
  }
  return text;
}

std::string kernel_name(size_t index) {
  return index == 0 ? "run" : skiff::format("run_{}", index);
}

uint64_t hash_kernel_files(uint64_t seed) {
  for (const auto& [name, text] : kKernelFiles) seed = hash_bytes(as_bytes(text), seed);
  return seed;
}

}  // namespace skiff::gpu::opencl
