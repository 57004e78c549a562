// Backends that plug in.
#include <nanobind/stl/filesystem.h>

#include "backends/plugin/folders.h"
#include "backends/plugin/plugin.h"
#include "python/module.h"

namespace tanglewood::python {
namespace {

const Bindings plugins("runtime", [](nb::module_& module) {
  set_python_prefix(nb::cast<std::filesystem::path>(nb::module_::import_("sys").attr("prefix")));
  module.def("load_backend", &load_backend, nb::rv_policy::reference);
  module.def("load_listed_backends", &load_listed_backends);
});

}  // namespace
}  // namespace tanglewood::python
