#pragma once

#include "boost/collective.h"
#include "python/module.h"

namespace tanglewood::python {

/// The collective of a Python object with `rank`, `size`, `takes_cuda`, `sum(array)` and
/// `gather(bytes)`, or null for None.
std::shared_ptr<boost::Collective> collective_of(nb::handle workers);

}  // namespace tanglewood::python
