// Lays teams over a plan, and readies the rows that they gather.
#pragma once

#include "graph/ops/features.h"
#include "graph/ops/plan/plan.h"
#include "graph/ops/plan/subwarp.kernel.h"
#include "graph/ops/spmm/merge.kernel.h"

namespace tanglewood::graph {

/// Rows as teams will read them: the caller's own, or a copy that is quicker to gather.
struct Source {
  Values values;
  u32 heads;
  u32 head_width;
  u32 pitch;
  Divisor divisor = Divisor::one;  // what is still to be applied to each
  Allocation copy{};

  /// Whether every head is made of aligned pieces.
  [[nodiscard]] bool whole() const { return pitch * bytes_of(values.type) % 16 == 0; }
};

/// For rows that are read once, or that must stay as they are.
Source in_place(const Features& x, u32 heads);

/// For the rows of a relation's sources. They are copied if each is gathered often enough.
Source staged(Queue& queue, const Relation& relation, const Features& x, u32 heads,
              Divisor divisor = Divisor::one);

/// A copy whose heads are filled up to whole pieces with zeros, which count as columns.
Source widened_with_zeros(Queue& queue, const Features& x, u32 heads);

/// Teams of `2^lane_bits` lanes, each with one task and one slab of one head.
Teams teams_for(const Plan& plan, const Source& source, u32 lane_bits);

/// The same, of the size that suits the rows.
Teams teams_for(const Queue& queue, const Plan& plan, const Source& source, bool weighted);

inline u64 groups_of(const Teams& teams) {
  return u64{teams.groups_per_slab} * teams.heads * teams.slabs_per_head;
}

/// Calls `body(T{}, std::bool_constant<whole>{})`.
template <class Body>
void with_layout(const Queue& queue, const Source& source, const Body& body) {
  with_element(queue, source.values.type, [&](auto element) {
    if (source.whole()) return body(element, std::true_type{});
    body(element, std::false_type{});
  });
}

}  // namespace tanglewood::graph
