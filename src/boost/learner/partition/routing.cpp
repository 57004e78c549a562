#include "boost/learner/partition/routing.h"

namespace tanglewood::boost {

BinPredicate numerical_predicate(const Layout& layout, const Layout::UsedFeature& used,
                                 u32 threshold, bool default_left) {
  const FeatureBins& bins = layout.features[used.feature];
  const bool in_column = used.column != Layout::no_column;
  u32 missing_bin = absent;
  if (bins.missing == missing_nan) missing_bin = bins.count - 1;
  if (bins.missing == missing_zero) missing_bin = bins.zero_bin;
  return {.column = in_column ? used.column : absent,
          .first = used.bin_offset - (in_column ? layout.column_bin_offsets[used.column] : 0),
          .bins = bins.count,
          .most_freq_bin = bins.most_freq_bin,
          .threshold = threshold,
          .missing_bin = missing_bin,
          .default_left = default_left,
          .left_bitset = absent};
}

BinPredicate categorical_predicate(const Layout& layout, const Layout::UsedFeature& used,
                                   std::span<const u32> left_bins, std::vector<u32>& bitsets) {
  BinPredicate predicate = numerical_predicate(layout, used, 0, false);
  predicate.left_bitset = append_bitset(left_bins, predicate.bins, bitsets);
  return predicate;
}

u32 append_bitset(std::span<const u32> members, u32 bound, std::vector<u32>& bitsets) {
  const std::size_t start = bitsets.size();
  bitsets.resize(start + divide_up(bound, 32U));
  for (const u32 member : members) bitsets[start + member / 32] |= 1U << member % 32;
  return u32(start);
}

}  // namespace tanglewood::boost
