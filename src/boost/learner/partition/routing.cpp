#include "boost/learner/partition/routing.h"

namespace tanglewood::boost {

Rule numerical_rule(const Layout& layout, const Layout::Place& place, u32 threshold,
                    bool missing_left) {
  const FeatureBins& bins = layout.features[place.feature];
  const bool in_column = place.column != Layout::no_column;
  u32 missing_bin = absent;
  if (bins.missing == missing_nan) missing_bin = bins.count - 1;
  if (bins.missing == missing_zero) missing_bin = bins.zero_bin;
  return {.column = in_column ? place.column : absent,
          .first = place.first_slot - (in_column ? layout.column_slots[place.column] : 0),
          .bins = bins.count,
          .usual_bin = bins.usual_bin,
          .threshold = threshold,
          .missing_bin = missing_bin,
          .missing_left = missing_left,
          .left_set = absent};
}

Rule categorical_rule(const Layout& layout, const Layout::Place& place,
                      std::span<const u32> left_bins, std::vector<u32>& words) {
  Rule rule = numerical_rule(layout, place, 0, false);
  rule.left_set = append_set(left_bins, rule.bins, words);
  return rule;
}

u32 append_set(std::span<const u32> members, u32 bound, std::vector<u32>& words) {
  const std::size_t start = words.size();
  words.resize(start + divide_up(bound, 32U));
  for (const u32 member : members) words[start + member / 32] |= 1U << member % 32;
  return u32(start);
}

}  // namespace tanglewood::boost
