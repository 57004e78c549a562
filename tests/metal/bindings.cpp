// Part of the Python module in test builds only: finds the emulator, and the stand-in for
// `torch.mps`.
#include "python/module.h"

namespace tanglewood::python {
namespace {

const Bindings bindings("metal", [](nb::module_& module) {
  module.attr("emulator_library") = EMULATOR_LIBRARY;
  module.def("stand_in", [] {
    const auto names = nb::module_::import_("runpy").attr("run_path")(STAND_IN_SCRIPT);
    return names["StandIn"](EMULATOR_LIBRARY);
  });
});

}  // namespace
}  // namespace tanglewood::python
