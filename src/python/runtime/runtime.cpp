// Devices, counters, the kernel table and the conformance table.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "conformance/table.h"
#include "python/module.h"
#include "runtime/backend.h"
#include "runtime/counters.h"
#include "runtime/embedded.h"
#include "runtime/kernel.h"

namespace tanglewood::python {
namespace {

nb::dict counters() {
  nb::dict all;
  for (const auto& [backend, counted] : all_counters()) {
    nb::dict entry;
    entry["launches"] = counted->launches.load();
    entry["waits"] = counted->waits.load();
    entry["bytes_to_host"] = counted->bytes_to_host.load();
    all[backend.c_str()] = entry;
  }
  return all;
}

void define_devices(nb::module_& module) {
  nb::class_<Capabilities>(module, "Capabilities")
      .def(nb::init<>())
      .def_ro("max_group_size", &Capabilities::max_group_size)
      .def_ro("local_bytes", &Capabilities::local_bytes)
      .def_ro("has_f64", &Capabilities::has_f64)
      .def_ro("runs_cpu_loops", &Capabilities::runs_cpu_loops)
      .def_ro("compute_units", &Capabilities::compute_units)
      .def_ro("max_buffer_bytes", &Capabilities::max_buffer_bytes);
  nb::class_<Device>(module, "Device")
      .def_ro("backend", &Device::backend)
      .def_ro("index", &Device::index)
      .def_ro("model", &Device::model)
      .def_ro("memory_bytes", &Device::memory_bytes)
      .def_ro("capabilities", &Device::capabilities);
  nb::class_<Backend>(module, "Backend")
      .def_prop_ro("name", &Backend::name)
      .def_prop_ro("device_type", &Backend::device_type)
      .def_prop_ro("has_hardware", &Backend::has_hardware)
      .def("devices", &Backend::devices);
  module.def("backends", &backends, nb::rv_policy::reference);
  module.def("find_backend", &find_backend, nb::rv_policy::reference);
  module.def("counters", &counters);
}

void define_tables(nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel")
      .def_prop_ro("name", &Kernel::name)
      .def_prop_ro("text", &Kernel::text)
      .def_prop_ro("launches", [](const Kernel& kernel) { return launch_count(kernel).load(); })
      .def_prop_ro("compile_seconds",
                   [](const Kernel& kernel) { return 1e-6 * double(compile_microseconds(kernel)); })
      .def_ro("file", &Kernel::file)
      .def_ro("group_size", &Kernel::group_size)
      .def_ro("local_bytes", &Kernel::local_bytes)
      .def_ro("needs_f64", &Kernel::needs_f64)
      .def("fits", &Kernel::fits);
  module.def("kernel_table", &kernel_table, nb::rv_policy::reference);
  module.def("specialised_kernels", &specialised_kernels, nb::rv_policy::reference);
  module.def("embedded_text", &embedded_text);

  nb::class_<ConformanceCase>(module, "ConformanceCase")
      .def_ro("name", &ConformanceCase::name)
      .def(
          "run",
          [](const ConformanceCase& test, const std::string& device) {
            test.run(*open_queue(device));
          },
          nb::call_guard<nb::gil_scoped_release>());
  module.def("conformance_table", &conformance_table, nb::rv_policy::copy);
}

const Bindings devices("runtime", &define_devices);
const Bindings tables("runtime", &define_tables);

}  // namespace
}  // namespace tanglewood::python
