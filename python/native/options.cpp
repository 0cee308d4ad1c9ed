// Options and limits, by the library's tables, for python/skiff/_options.py and _model.py.
#include <nanobind/stl/string.h>

#include "base/limit_table.h"
#include "bindings.h"
#include "runtime/option_table.h"

namespace skiff::python {
namespace {

/// False if the value is not of the option's type.
bool set_option(Options& options, const std::string& name, nb::handle value) {
  const auto store = [&]<class T>(T* field) {
    if constexpr (std::is_pointer_v<T>) {
      return false;
    } else {
      return nb::try_cast(value, *field);
    }
  };
  for (const OptionRow& row : option_table(options)) {
    if (row.name == name) return std::visit(store, row.field);
  }
  fail("there is no option '{}'", name);
}

/// The fields of OptionRow in python/skiff/_options.py.
nb::tuple option_tuple(const OptionRow& row) {
  const auto value_of = []<class T>(T* field) {
    if constexpr (std::is_pointer_v<T>) {
      return nb::none();
    } else {
      return nb::cast(*field);
    }
  };
  return nb::make_tuple(row.name, std::visit<nb::object>(value_of, row.field), row.flag,
                        row.value_name, row.help, list_of(row.choices, to_python), row.least,
                        row.most);
}

}  // namespace

void bind_options(nb::module_& module) {
  nb::class_<Options>(module, "Options").def(nb::init<>()).def("set", set_option);
  module.def("option_table", [] {
    Options defaults;
    return list_of(option_table(defaults), option_tuple);
  });

  nb::class_<Limits> limit_class(module, "Limits");
  limit_class.def(nb::init<>());
  for (const LimitRow& row : kLimitTable) limit_class.def_rw(row.name, row.field);
}

}  // namespace skiff::python
