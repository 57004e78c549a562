// Which way a binned row goes at a split.
#pragma once

#include "boost/learner/records.kernel.h"

namespace tanglewood {
namespace boost {

TW_FN bool has_bit(In<u32> words, u32 first_word, u32 bit) {
  return ((words[first_word + bit / 32] >> (bit % 32)) & 1U) != 0;
}

/// The bin that a column's code, or an entry's slot, stands for.
TW_FN u32 bin_of_code(Rule rule, u32 code) {
  const u32 bin = code - rule.first;
  return bin < rule.bins ? bin : rule.usual_bin;
}

TW_FN u32 bin_among_entries(Rule rule, u32 row, In<u64> entry_offsets, In<u32> entries) {
  u64 low = entry_offsets[row];
  u64 high = entry_offsets[row + 1];
  while (low < high) {
    const u64 middle = (low + high) / 2;
    const u32 slot = entries[middle];
    if (slot - rule.first < rule.bins) return slot - rule.first;
    if (slot < rule.first) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return rule.usual_bin;
}

TW_FN u32 bin_of_row(Rule rule, u32 row, u32 table_rows, In<u8> codes, In<u64> entry_offsets,
                     In<u32> entries) {
  if (rule.column == absent) return bin_among_entries(rule, row, entry_offsets, entries);
  return bin_of_code(rule, codes[u64(rule.column) * table_rows + row]);
}

TW_FN bool goes_left(Rule rule, u32 bin, In<u32> words) {
  if (rule.left_set != absent) return has_bit(words, rule.left_set, bin);
  return bin == rule.missing_bin ? rule.missing_left != 0 : bin <= rule.threshold;
}

}  // namespace boost
}  // namespace tanglewood
