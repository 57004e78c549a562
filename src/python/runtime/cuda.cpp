// Tells the CUDA backend where Python's packages are, and lets tests compile without a GPU.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "backends/cuda/compiler.h"
#include "python/module.h"

namespace tanglewood::python {
namespace {

const Bindings bindings("cuda", [](nb::module_& module) {
  std::vector<std::string> folders;
  for (const nb::handle folder : nb::module_::import_("sys").attr("path")) {
    // As bytes, since a path need not be valid text.
    folders.emplace_back(nb::bytes(nb::module_::import_("os").attr("fsencode")(folder)).c_str());
  }
  cuda::set_package_folders(std::move(folders));
  module.def("set_package_folders", &cuda::set_package_folders);

  module.def(
      "compile",
      [](const Kernel& kernel, int architecture, bool has_f64, int driver_major) {
        const std::string program = cuda::compile(kernel, {architecture, driver_major}, has_f64);
        return nb::bytes(program.data(), program.size());
      },
      nb::arg("kernel"), nb::arg("architecture"), nb::arg("has_f64"), nb::arg("driver_major") = 13);
});

}  // namespace
}  // namespace tanglewood::python
