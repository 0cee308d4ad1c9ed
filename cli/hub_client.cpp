#include "cli/hub_client.h"

#include <sstream>

#include "base/error.h"
#include "base/file.h"
#include "platform/child/child.h"
#include "platform/library.h"
#include "platform/path.h"
#include "platform/process.h"

namespace skiff::cli {
namespace {

using Fields = std::vector<std::string>;

constexpr char kClientSource[] = {
#include "hub_client_source.inc"
    0};

Fields fields_of(const std::string& text, char separator) {
  Fields fields;
  std::istringstream stream(text);
  for (std::string field; std::getline(stream, field, separator);) fields.push_back(field);
  return fields;
}

/// The likeliest first.
Fields pythons() {
  const std::string chosen = platform::environment_variable("SKIFF_PYTHON");
  if (!chosen.empty()) return {chosen};
  const std::string own = folder_of(platform::own_binary());
  const std::string note = own + "/skiff-python.txt";  // only a build tree has it
  Fields found = is_file(note) ? read_lines(note) : Fields();
  // pip puts the command beside its Python or, on Windows, in a folder below it.
  Fields folders =
      fields_of(platform::environment_variable("PATH"), platform::search_path_separator());
  if (name_of(own) == "Scripts") folders.insert(folders.begin(), folder_of(own));
  folders.insert(folders.begin(), own);
  for (const std::string& folder : folders) {
    if (platform::to_path(folder).is_absolute())
      found.push_back(folder + "/" + platform::python_file_name());
  }
  return found;
}

std::string script_for(const Fields& request) {
  // Python would otherwise import from the working folder.
  std::string script = "import sys; sys.path[:] = filter(None, sys.path)\n";
  script += kClientSource;
  // As numbers, the user's text cannot become code.
  script += "\nserve(bytes([";
  for (const char letter : join(request, std::string(1, '\0')))
    script += std::to_string(static_cast<unsigned char>(letter)) + ",\n";
  return script + "]))\n";
}

/// The protocol is that of `serve` in the script.
Fields ask_python(const Fields& request) {
  const std::string script = script_for(request);
  for (const std::string& python : pythons()) {
    const Fields reply = fields_of(platform::output_of(python, script).value_or(""), '\0');
    if (reply.size() < 2) continue;
    require(reply[1] == "ok", "{}", reply.back());
    return {reply.begin() + 2, reply.end()};
  }
  fail(
      "fetching '{}' needs Python 3.10 or later with huggingface_hub: run 'pip install "
      "huggingface_hub', or set SKIFF_PYTHON to the path of a Python that has it",
      request[1]);
}

}  // namespace

hub::Client python_hub_client() {
  const auto list = [](const std::string& address) {
    const Fields reply = ask_python({"list", address});
    return hub::Snapshot{reply.at(0), reply.at(1), {reply.begin() + 2, reply.end()}};
  };
  const auto download = [](const std::string& address, const std::string& folder, Fields files) {
    files.insert(files.begin(), {"download", address, folder});
    ask_python(files);
  };
  return {list, download};
}

}  // namespace skiff::cli
