// Relations and ids as Python sees them.
#pragma once

#include <string_view>

#include "graph/structure/relation.h"
#include "python/torch/bridge.h"
#include "python/torch/tracing.h"

namespace tanglewood::python {

/// `tanglewood._core.graph.Relation`.
struct TorchRelation {
  graph::Relation relation;
  const TorchDevice* device;
};

/// For "src" or "dst".
graph::End end_named(std::string_view name);

/// A copy of a tensor of ids, which must lie in `[0, bound)`. `what` is "node", "edge" or the like.
/// The check waits for the device, so a caller that has made it already says `in_range`.
Array<u32> checked_ids(TorchQueue& queue, nb::handle tensor, u64 bound, std::string_view what,
                       bool in_range = false);

/// A new int32 or int64 tensor. It is a copy, so no user can write to a graph's structure.
TensorResult ids_tensor(TorchQueue& queue, Span<const u32> ids, Scalar type);

/// Whether a tensor of one dimension holds just these ids. On a GPU it waits for the answer.
bool same_ids(TorchQueue& queue, Span<const u32> ids, nb::handle tensor);

}  // namespace tanglewood::python

/// A traced graph has tensors in place of its relations. Passing those on gets the error for what
/// cannot be traced, and not a list of signatures.
template <>
struct nanobind::detail::type_caster<tanglewood::python::TorchRelation>
    : type_caster_base<tanglewood::python::TorchRelation> {
  bool from_python(handle given, std::uint32_t flags, cleanup_list* cleanup) noexcept {
    if (type_caster_base::from_python(given, flags, cleanup)) return true;
    traced_ = hasattr(given, "tensors");
    return traced_;
  }

  template <class T>
  [[nodiscard]] bool can_cast() const noexcept {
    return traced_ || type_caster_base::can_cast<T>();
  }

  // NOLINTBEGIN(google-explicit-constructor)
  operator Type*() {
    if (traced_) tanglewood::python::fail_untraceable();
    return type_caster_base::operator Type*();
  }
  operator Type&() { return *operator Type*(); }
  // NOLINTEND(google-explicit-constructor)

 private:
  bool traced_ = false;
};
