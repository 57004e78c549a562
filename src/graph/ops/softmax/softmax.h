// Edge softmax: over the in-edges of each node, for each column. Scores are float32 or float64.
#pragma once

#include "graph/ops/features.h"

namespace tanglewood::graph {

/// The values in a `SoftmaxStats`. A destination has one for each column of the scores.
constexpr u32 softmax_stats_width = 4;

/// Each destination's max and sum of exponentials (its log-sum-exp, in two parts), from per-edge
/// scores.
void softmax_stats(Queue& queue, const Relation& relation, const Features& scores,
                   const Features& stats);

/// The same from the scores `leaky_relu(src_scores[u] + dst_scores[v], slope)`, which are never
/// stored.
void softmax_stats(Queue& queue, const Relation& relation, const Features& src_scores,
                   const Features& dst_scores, double slope, const Features& stats);

/// out[edge] = exp(score - max) / sum, with the statistics of its destination.
void edge_softmax(Queue& queue, const Relation& relation, const Features& scores,
                  const Features& stats, const Features& out);

/// Throws unless `stats` has the type and shape for these scores.
void expect_softmax_stats(const Features& stats, const Relation& relation, const Features& scores);

}  // namespace tanglewood::graph
