// The hub layer. Its client is the module skiff._hub_client.
#include <nanobind/stl/string.h>

#include "bindings.h"
#include "hub/fetch.h"
#include "hub/pinned.h"

namespace skiff::python {
namespace {

/// Throws skiff.Error's C++ twin, which the layer may add its advice to.
template <class... Args>
nb::object call_client(const char* function, const Args&... arguments) {
  const nb::module_ client = nb::module_::import_("skiff._hub_client");
  try {
    return client.attr(function)(arguments...);
  } catch (const nb::python_error& error) {
    if (!error.matches(client.attr("HubError"))) throw;
    throw Error(from_python(nb::str(error.value())));
  }
}

hub::Client module_client() {
  const auto list = [](const std::string& address) {
    const nb::object reply = call_client("list_snapshot", to_python(address));
    const auto text = [](nb::handle item) { return from_python(nb::str(item)); };
    hub::Snapshot snapshot = {text(reply.attr("folder")), text(reply.attr("path"))};
    for (const nb::handle file : reply.attr("files")) snapshot.files.push_back(text(file));
    return snapshot;
  };
  const auto download = [](const std::string& address, const std::string& folder,
                           const std::vector<std::string>& files) {
    call_client("download", to_python(address), to_python(folder), list_of(files, to_python));
  };
  return {list, download};
}

}  // namespace

void bind_hub(nb::module_& module) {
  module.def("fetch_model", [](const nb::str& address) {
    return to_python(hub::fetch_model(module_client(), from_python(address)));
  });
  module.def("fetch_file", [](const nb::str& address) {
    return to_python(hub::fetch_file(module_client(), from_python(address)));
  });
  module.def("pinned_ocr_model", [](const std::string& role, const std::string& size) {
    const hub::PinnedModel model = hub::pinned_ocr_model(role, size);
    return nb::make_tuple(model.repository, model.commit, model.sha256);
  });
  module.def("fetch_pinned", [](const std::string& repository, const std::string& commit,
                                const std::string& sha256) {
    return to_python(hub::fetch_pinned(module_client(), {repository, commit, sha256}));
  });
}

}  // namespace skiff::python
