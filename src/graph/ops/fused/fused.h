// SDDMM and SpMM whose message is any expression. Arithmetic is in float64 if an operand or the
// result is, and otherwise in float32.
#pragma once

#include <span>

#include "graph/ops/fused/expression.h"
#include "graph/ops/spmm/merge.kernel.h"

namespace tanglewood::graph {

struct FusedMessage {
  const Expression& expression;
  std::span<const FusedOperand> operands;
  u32 width;
};

/// The one output, for each edge. If `out` is narrower than the message, each of its columns is the
/// sum of a run of the message's.
void fused_sddmm(Queue& queue, const Relation& relation, const FusedMessage& message,
                 const Features& out);

/// The outputs side by side, reduced at each destination. Max and min take one output, and write
/// the edge that gave each result.
void fused_spmm(Queue& queue, const Relation& relation, const FusedMessage& message,
                Reducer reducer, Divisor divisor, const Features& out, Span<u32> arg_edges);

}  // namespace tanglewood::graph
