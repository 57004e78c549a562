// Part of the Python module in test builds only: finds the emulator, and the stand-in for
// `torch.mps`.
#include <nanobind/stl/string.h>

#include <algorithm>

#include "backend.h"
#include "conformance/table.h"
#include "python/module.h"

namespace tanglewood::python {
namespace {

/// Runs a conformance case through the Metal host, whatever TANGLEWOOD_BACKEND says.
void run_emulated(const std::string& name) {
  static Backend& backend = emulator::registered_backend();
  const auto test = std::ranges::find(conformance_table(), name, &ConformanceCase::name);
  if (test == conformance_table().end()) fail("there is no case ", name);
  const auto queue = backend.open(backend.devices().front(), {});
  test->run(*queue);
  queue->wait();
}

const Bindings bindings("metal", [](nb::module_& module) {
  module.attr("emulator_library") = EMULATOR_LIBRARY;
  module.def("run_emulated", &run_emulated, nb::call_guard<nb::gil_scoped_release>());
  module.def("take_peak_bytes", &emulator::take_peak_bytes);
  module.def("stand_in", [] {
    const auto names = nb::module_::import_("runpy").attr("run_path")(STAND_IN_SCRIPT);
    return names["StandIn"](EMULATOR_LIBRARY);
  });
});

}  // namespace
}  // namespace tanglewood::python
