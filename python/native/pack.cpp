// Packing a model, for python/skiff/_pack.py.
#include "skiff/pack.h"

#include "base/file_ledger.h"
#include "bindings.h"
#include "skiff/vision/settings.h"

namespace skiff::python {

void bind_pack(nb::module_& module) {
  module.def(
      "pack",
      [](const Model& model, const nb::object& path, const nb::str& weights,
         const nb::str& precision_plan, const nb::dict& metadata,
         const nb::dict& settings) -> nb::object {
        const std::string file = path.is_none() ? "" : from_python(nb::cast<nb::str>(path));
        const FileLedger ledger;  // for the files that settings name
        note_output(file);
        PackOptions options{from_python(weights), from_python(precision_plan), text_map(metadata)};
        options.metadata.merge(vision::settings_as_metadata(model, text_map(settings)));
        if (path.is_none()) {
          const std::vector<std::byte> bytes = without_gil([&] { return pack(model, options); });
          return nb::bytes(bytes.data(), bytes.size());
        }
        without_gil([&] { pack(model, file, options); });
        return nb::none();
      },
      nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace skiff::python
