// Draws from one CSR row on the host.
#pragma once

#include <span>

#include "graph/sampling/hops.h"

namespace tanglewood::graph {

/// `wanted` draws among `degree` edges with consecutive ids.
struct RowDraws {
  i64 first;
  u32 degree;
  u32 wanted;
};

/// It holds scratch memory, so each thread needs its own.
class RowSampler {
 public:
  RowSampler(const std::optional<HostWeights>& weights, bool replace)
      : weights_(weights), replace_(replace) {}

  /// The positions of the picks in the row, which are valid until the next call.
  std::span<const u32> draw(RowDraws row, u64 stream);

 private:
  void draw_uniformly(RowDraws row, u64 stream);
  void draw_by_inversion(RowDraws row, u64 stream);
  void draw_by_race(RowDraws row, u64 stream);
  [[nodiscard]] f64 weight_of(i64 edge) const;

  std::optional<HostWeights> weights_;
  bool replace_;
  std::vector<u32> picks_;
  std::vector<f64> keys_;
};

}  // namespace tanglewood::graph
