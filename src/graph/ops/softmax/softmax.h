// Softmax over the in-edges of each node, for each column. Scores are float32 or float64.
#pragma once

#include "graph/ops/features.h"

namespace tanglewood::graph {

/// The values in a `Normaliser`, of which a destination has one for each column of the scores.
constexpr u32 normaliser_width = 4;

/// For the scores of the edges.
void find_normalisers(Queue& queue, const Relation& relation, const Features& scores,
                      const Features& normalisers);

/// For the scores `leaky(src_scores[u] + dst_scores[v], slope)`, which are never stored.
void find_normalisers(Queue& queue, const Relation& relation, const Features& src_scores,
                      const Features& dst_scores, double slope, const Features& normalisers);

/// Each edge's share of its destination.
void normalise_edges(Queue& queue, const Relation& relation, const Features& scores,
                     const Features& normalisers, const Features& out);

/// Throws unless `normalisers` could have been found for these scores.
void expect_normalisers(const Features& normalisers, const Relation& relation,
                        const Features& scores);

}  // namespace tanglewood::graph
