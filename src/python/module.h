#pragma once

#include <nanobind/nanobind.h>

namespace tanglewood::python {

namespace nb = nanobind;

/// An object of this type at namespace scope adds the submodule `tanglewood._core.<name>`. Several
/// may share a name.
struct Bindings {
  Bindings(const char* name, void (*define)(nb::module_& module));
};

}  // namespace tanglewood::python
