// Relations and ids as Python sees them.
#pragma once

#include <string_view>

#include "graph/structure/relation.h"
#include "python/torch/bridge.h"

namespace tanglewood::python {

/// `tanglewood._core.graph.Relation`.
struct TorchRelation {
  graph::Relation relation;
  const TorchDevice* device;
};

/// For "src" or "dst".
graph::End end_named(std::string_view name);

/// A copy of a tensor of ids, which must lie in `[0, bound)`. `what` is "node", "edge" or the like.
Array<u32> checked_ids(TorchQueue& queue, nb::handle tensor, u64 bound, std::string_view what);

/// A new int32 or int64 tensor. It is a copy, so no user can write to a graph's structure.
nb::object ids_tensor(TorchQueue& queue, Span<const u32> ids, Scalar type);

}  // namespace tanglewood::python
