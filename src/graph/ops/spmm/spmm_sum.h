#pragma once

#include "graph/ops/features.h"
#include "graph/ops/spmm/merge.kernel.h"

namespace tanglewood::graph {

struct Attention;

struct SumOptions {
  /// Whether `x` has a row for each source or for each edge.
  Target target = Target::src;
  /// [edges, heads]. Each weight multiplies one head of `x`.
  Features weights{};
  /// Computes the weights in place of `weights`.
  const Attention* attention = nullptr;
  Divisor src_divisor = Divisor::one;
  Divisor dst_divisor = Divisor::one;
  Features bias{};
};

/// SpMM: out[v] = bias + Σ weight · x[u] / src_divisor(u) / dst_divisor(v), over the edges u→v.
void spmm_sum(Queue& queue, const Relation& relation, const Features& x, const SumOptions& options,
              const Features& out);

}  // namespace tanglewood::graph
