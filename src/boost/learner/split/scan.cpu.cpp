#include "boost/learner/split/scan.cpu.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace tanglewood::boost {

SplitCandidate scan_numerical(const SplitParams& p, const FeatureScan& scan,
                              const HistogramBin* bins, const ChildBounds* threshold_bounds) {
  SplitCandidate best = no_candidate();
  for (u32 upward = 0; upward < pass_count(scan.feature); ++upward) {
    const Pass pass = start_pass(scan.feature, upward);
    NodeStats start = empty_stats();
    if (starts_from_remainder(p, scan.feature, pass)) {
      start = scan.whole - start;
      for (u32 bin = 1; bin < scan.feature.bins; ++bin) {
        start = start - stats_of_bin(p, scan, bins, bin);
      }
    }
    best = after_pass(
        scan, best,
        best_of_steps(p, scan, pass, 0, pass.steps, start, no_candidate(), bins, threshold_bounds));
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
