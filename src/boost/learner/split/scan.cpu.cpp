#include "boost/learner/split/scan.cpu.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace tanglewood::boost {
namespace {

SplitCandidate numerical_pass(const SplitParams& p, const FeatureScan& scan, Pass pass,
                              NodeStats running, const HistogramBin* bins,
                              const ChildBounds* threshold_bounds) {
  SplitCandidate found = no_candidate();
  for (u32 step = 0; step < pass.steps; ++step) {
    const u32 bin = bin_of_step(pass, step);
    if (adds_bin(scan.feature, pass, bin)) running = running + stats_of_bin(p, scan, bins, bin);
    if (!splits_at_bin(p, scan.feature, pass, bin)) continue;
    const SplitCandidate split = split_at_step(p, scan, pass, step, running, threshold_bounds);
    if (split.gain > found.gain) found = split;
  }
  return found;
}

}  // namespace

SplitCandidate scan_numerical(const SplitParams& p, const FeatureScan& scan,
                              const HistogramBin* bins, const ChildBounds* threshold_bounds) {
  SplitCandidate best = no_candidate();
  for (u32 upward = 0; upward < pass_count(scan.feature); ++upward) {
    const Pass pass = start_pass(scan.feature, upward);
    NodeStats start = empty_stats(p);
    if (starts_from_remainder(p, scan.feature, pass)) {
      start = scan.whole - start;
      for (u32 bin = 1; bin < scan.feature.bins; ++bin) {
        start = start - stats_of_bin(p, scan, bins, bin);
      }
    }
    best = after_pass(scan, best, numerical_pass(p, scan, pass, start, bins, threshold_bounds));
  }
  return best;
}

SplitCandidate scan_categorical(const SplitParams& p, const FeatureScan& scan, u32 node,
                                const HistogramBin* bins, u32* category_lists) {
  const auto sums = [&](u32 bin) { return stats_of_bin(p, scan, bins, bin); };
  SplitCandidate found = no_candidate();
  if (scan.feature.bins <= p.max_cat_to_onehot) {
    for (u32 bin = 1; bin < scan.feature.bins; ++bin) {
      const SplitCandidate split = one_hot_split(p, scan, bin, sums(bin));
      if (split.gain > found.gain) found = split;
    }
    return after_pass(scan, no_candidate(), found);
  }
  std::vector<std::pair<u64, u32>> common;
  common.reserve(scan.feature.bins);
  for (u32 bin = 1; bin < scan.feature.bins; ++bin) {
    if (const u64 key = category_key(p, sums(bin)); key != 0) common.emplace_back(key, bin);
  }
  for (const u32 kind : {split_lowest_categories, split_highest_categories}) {
    CategoryPass pass = start_category_pass(p, u32(common.size()), kind, found);
    const auto sort_first = [&](auto before) {
      std::ranges::nth_element(common, common.begin() + pass.max_taken, before);
      std::sort(common.begin(), common.begin() + pass.max_taken, before);
    };
    kind == split_lowest_categories ? sort_first(std::less{}) : sort_first(std::greater{});
    while (pass.taken < pass.max_taken) {
      const u32 bin = common[pass.taken].second;
      category_lists[category_list_offset(p, node, scan.feature.categorical, kind) + pass.taken] =
          bin;
      take_category(p, scan, pass, sums(bin));
    }
    found = pass.best;
  }
  return after_pass(scan, no_candidate(), found);
}

}  // namespace tanglewood::boost
