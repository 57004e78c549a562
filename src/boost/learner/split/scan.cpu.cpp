#include "boost/learner/split/scan.cpu.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace tanglewood::boost {
namespace {

Candidate plain_pass(const Searching& p, const Scan& scan, Pass pass, Sums running, const Bin* bins,
                     const ChildBounds* slot_bounds) {
  Candidate found = no_candidate();
  for (u32 step = 0; step < pass.steps; ++step) {
    const u32 bin = bin_of_step(pass, step);
    if (adds_bin(scan.feature, pass, bin)) running = running + sums_of_bin(p, scan, bins, bin);
    if (!splits_at_bin(p, scan.feature, pass, bin)) continue;
    const Candidate split = split_at_step(p, scan, pass, step, running, slot_bounds);
    if (split.gain > found.gain) found = split;
  }
  return found;
}

}  // namespace

Candidate scan_numbers(const Searching& p, const Scan& scan, const Bin* bins,
                       const ChildBounds* slot_bounds) {
  Candidate best = no_candidate();
  for (u32 upward = 0; upward < pass_count(scan.feature); ++upward) {
    const Pass pass = start_pass(scan.feature, upward);
    Sums start = no_rows();
    if (starts_from_remainder(p, scan.feature, pass)) {
      start = scan.whole - start;
      for (u32 bin = 1; bin < scan.feature.bins; ++bin) {
        start = start - sums_of_bin(p, scan, bins, bin);
      }
    }
    best = after_pass(scan, best, plain_pass(p, scan, pass, start, bins, slot_bounds));
  }
  return best;
}

Candidate scan_categories(const Searching& p, const Scan& scan, u32 node, const Bin* bins,
                          u32* lists) {
  const auto sums = [&](u32 bin) { return sums_of_bin(p, scan, bins, bin); };
  Candidate found = no_candidate();
  if (scan.feature.bins <= p.one_hot_bins) {
    for (u32 bin = 1; bin < scan.feature.bins; ++bin) {
      const Candidate split = split_off_category(p, scan, bin, sums(bin));
      if (split.gain > found.gain) found = split;
    }
    return after_pass(scan, no_candidate(), found);
  }
  std::vector<std::pair<u64, u32>> common;
  common.reserve(scan.feature.bins);
  for (u32 bin = 1; bin < scan.feature.bins; ++bin) {
    if (const u64 key = category_key(p, sums(bin)); key != 0) common.emplace_back(key, bin);
  }
  for (const u32 cut : {cut_lowest, cut_highest}) {
    Walk walk = start_walk(p, u32(common.size()), cut, found);
    const auto first_ones = [&](auto before) {
      std::ranges::nth_element(common, common.begin() + walk.most, before);
      std::sort(common.begin(), common.begin() + walk.most, before);
    };
    cut == cut_lowest ? first_ones(std::less{}) : first_ones(std::greater{});
    while (walk.taken < walk.most) {
      const u32 bin = common[walk.taken].second;
      lists[walk_list(p, node, scan.feature.categorical, cut) + walk.taken] = bin;
      take_category(p, scan, walk, sums(bin));
    }
    found = walk.best;
  }
  return after_pass(scan, no_candidate(), found);
}

}  // namespace tanglewood::boost
