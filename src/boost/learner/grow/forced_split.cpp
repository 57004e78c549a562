#include "boost/learner/grow/forced_split.h"

#include <vector>

namespace tanglewood::boost {
namespace {

/// The sums of each of a feature's bins. Those of a most frequent bin 0 are not stored.
std::vector<NodeStats> read_bins(const WaveExecutor& executor, const SplitParams& p,
                                 const GrowNode& node, const Feature& feature) {
  std::vector<HistogramBin> sums(feature.bins);
  std::vector<HistogramBin> counts(p.exact_counts != 0 ? feature.bins : 0);
  const Span<const HistogramBin> pool = executor.pool();
  const u64 first = u64{node.histogram} * p.total_bins + feature.bin_offset;
  executor.queue().read_all(
      {{{pool.subspan(first, sums.size()), sums.data()},
        {pool.subspan(counts.empty() ? 0 : first + p.total_bins, counts.size()), counts.data()}}});
  const Real rows_per_hessian = real(node.best_split.rows) / row_measure(p, node.state.hessian);
  std::vector<NodeStats> bins;
  for (u32 bin = 0; bin < feature.bins; ++bin) {
    const Real hessian = bin == feature.most_freq_bin ? real_from_bits(u64(sums[bin].hessian))
                                                      : real(sums[bin].hessian) * p.hessian_unit;
    const i32 rows =
        counts.empty() ? estimated_count(p, hessian, rows_per_hessian) : i32(counts[bin].hessian);
    bins.push_back({sums[bin].gradient, hessian, rows, 0});
  }
  return bins;
}

/// Gradients add exactly, but the hessian of no rows is a rounding error.
bool is_empty(NodeStats side, NodeStats whole) {
  return side.gradient == 0 && absolute(side.hessian) <= real(1e-9) * absolute(whole.hessian);
}

}  // namespace

SplitCandidate weigh_forced_split(const WaveExecutor& executor, const SplitParams& params,
                                  const GrowNode& node, const ForcedSplit& forced,
                                  ChildBounds bounds) {
  const Feature& feature = executor.split_finder().features()[forced.feature];
  const bool is_categorical = feature.categorical != absent;
  if (is_categorical && forced.bin == 0) return no_candidate();
  const std::vector<NodeStats> bins = read_bins(executor, params, node, feature);
  const NodeStats whole{node.state.gradient, node.state.hessian, i32(node.best_split.rows), 0};
  NodeStats left = empty_stats(params);
  NodeStats right = empty_stats(params);
  if (is_categorical) {
    left = left + bins[forced.bin];
    right = whole - left;
  } else {
    for (u32 bin = feature.bins - (feature.missing == missing_nan ? 2 : 1); bin > forced.bin;
         --bin) {
      if (feature.missing != missing_zero || bin != feature.zero_bin) right = right + bins[bin];
    }
    left = whole - right;
  }
  const Real output = node.state.output;
  const Real score = split_score(params.regulariser, left, right, output, bounds, feature.monotone);
  const Real min_score = score_at(params.regulariser, whole, output) + params.min_gain_to_split;
  const bool breaks_order = feature.monotone != 0 && score == real(0);
  if (!(score > min_score) || breaks_order || is_empty(left, whole) || is_empty(right, whole)) {
    return no_candidate();
  }
  return {score - min_score, left, forced.bin, is_categorical ? split_one_hot : split_default_left};
}

}  // namespace tanglewood::boost
