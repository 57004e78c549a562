#pragma once

#include "runtime/fail.h"

namespace tanglewood::graph {

/// A graph, or what was asked of it, is not valid. Python sees a `DGLError`.
class [[gnu::visibility("default")]] GraphError : public Error {
 public:
  using Error::Error;
};

}  // namespace tanglewood::graph
