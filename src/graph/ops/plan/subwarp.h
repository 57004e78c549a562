// The launch grid of the subwarp kernels, and the layout of the dense matrix that they gather from.
#pragma once

#include "graph/ops/features.h"
#include "graph/ops/plan/plan.h"
#include "graph/ops/plan/subwarp.kernel.h"
#include "graph/ops/spmm/merge.kernel.h"

namespace tanglewood::graph {

/// The dense operand of an SpMM or SDDMM: the caller's matrix, or a padded copy that is faster to
/// gather.
struct DenseOperand {
  Values values;
  u32 heads;
  u32 head_width;
  u32 pitch;
  Divisor divisor = Divisor::one;  // not yet applied to the rows
  Allocation copy{};

  /// Whether every head starts on a 16-byte boundary, which vectorised loads need.
  [[nodiscard]] bool vectorised() const { return pitch * bytes_of(values.type) % 16 == 0; }
};

/// Without a copy: for rows that are read once, or that must not be scaled.
DenseOperand in_place(const Features& x, u32 heads);

/// For the rows of a relation's sources. They are copied if each is gathered often enough to repay
/// it.
DenseOperand padded_if_reused(Queue& queue, const Relation& relation, const Features& x, u32 heads,
                              Divisor divisor = Divisor::one);

/// A copy whose heads are padded with zeros to a multiple of 16 bytes. The zeros count as columns.
DenseOperand zero_padded(Queue& queue, const Features& x, u32 heads);

/// Subwarps of `2^lane_bits` lanes, each with one task and one column tile of one head.
SubwarpGrid subwarp_grid(const Plan& plan, const DenseOperand& dense, u32 lane_bits);

/// The same, with the subwarp size chosen from the row width.
SubwarpGrid subwarp_grid(const Queue& queue, const Plan& plan, const DenseOperand& dense,
                         bool weighted);

inline u64 groups_of(const SubwarpGrid& grid) {
  return u64{grid.groups_per_tile} * grid.heads * grid.tiles_per_head;
}

/// Calls `body(T{}, std::bool_constant<vectorised>{})`.
template <class Body>
void with_layout(const Queue& queue, const DenseOperand& dense, const Body& body) {
  with_element(queue, dense.values.type, [&](auto element) {
    if (dense.vectorised()) return body(element, std::true_type{});
    body(element, std::false_type{});
  });
}

}  // namespace tanglewood::graph
