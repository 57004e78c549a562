// Which way a binned row goes at a split.
#pragma once

#include "boost/learner/records.kernel.h"

namespace tanglewood {
namespace boost {

TW_FN bool has_bit(In<u32> bitsets, u32 first_word, u32 bit) {
  return ((bitsets[first_word + bit / 32] >> (bit % 32)) & 1U) != 0;
}

/// The feature's bin for a column's code, or for a sparse entry's global bin.
TW_FN u32 bin_of_code(BinPredicate predicate, u32 code) {
  const u32 bin = code - predicate.first;
  return bin < predicate.bins ? bin : predicate.most_freq_bin;
}

TW_FN u32 bin_among_entries(BinPredicate predicate, u32 row, In<u64> entry_offsets,
                            In<u32> entries) {
  u64 low = entry_offsets[row];
  u64 high = entry_offsets[row + 1];
  while (low < high) {
    const u64 middle = (low + high) / 2;
    const u32 global_bin = entries[middle];
    if (global_bin - predicate.first < predicate.bins) return global_bin - predicate.first;
    if (global_bin < predicate.first) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return predicate.most_freq_bin;
}

TW_FN u32 bin_of_row(BinPredicate predicate, u32 row, u32 table_rows, In<u8> codes,
                     In<u64> entry_offsets, In<u32> entries) {
  if (predicate.column == absent) return bin_among_entries(predicate, row, entry_offsets, entries);
  return bin_of_code(predicate, codes[u64(predicate.column) * table_rows + row]);
}

TW_FN bool goes_left(BinPredicate predicate, u32 bin, In<u32> bitsets) {
  if (predicate.left_bitset != absent) return has_bit(bitsets, predicate.left_bitset, bin);
  return bin == predicate.missing_bin ? predicate.default_left != 0 : bin <= predicate.threshold;
}

}  // namespace boost
}  // namespace tanglewood
