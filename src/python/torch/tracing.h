// Kernels read and write memory behind torch's back. A tracer would record the allocation of their
// results and nothing else, so under one they run only inside a registered operator.
#pragma once

#include "python/module.h"

namespace tanglewood::python {

/// Whether this thread runs under a tracer, a fake mode or a transform of `torch.func`.
bool is_tracing();

bool is_fake(nb::handle value);

/// Throws the error for a call that has no registered operator.
[[noreturn]] void fail_untraceable();

}  // namespace tanglewood::python
