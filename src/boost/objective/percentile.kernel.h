// A weighted percentile of the residuals in each leaf, by radix select: the key of the value is
// found one digit at a time, from integer sums that add up across threads and workers alike.
#pragma once

#include "boost/sum/fixed.kernel.h"
#include "kernel/warp.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 { no_leaf = 0xffffffffU, digit_bits = 8, digit_values = 1 << digit_bits };

/// Gives each row its residual's key, and its leaf if it is in the bag.
struct KeyResiduals {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 has_bag;
    u32 has_tree;  // else there is one leaf, and the scores are 0
  };
  static TW_FN void item(u64 i, Params p, In<u32> bag, In<u32> bag_size, In<u32> leaves_of_rows,
                         In<Real> scores, In<f32> labels, Out<u64> keys, Out<u32> leaves) {
    const u32 row = p.has_bag != 0 ? bag[i] : u32(i);
    keys[row] = key_of(p.has_tree != 0 ? real(labels[row]) - scores[row] : real(labels[row]));
    const bool is_out = p.has_bag != 0 && i >= bag_size[0];
    leaves[row] = is_out ? u32(no_leaf) : p.has_tree != 0 ? leaves_of_rows[row] : 0;
  }
};

/// The search in one leaf.
struct RadixSearch {
  u64 key;    // its digits so far
  i64 total;  // the leaf's weight
  i64 below;  // the weight of lower keys
};

/// The weight that the prefix sum must exceed.
TW_FN Real weighted_threshold(i64 total, Real alpha) { return real(total) * alpha; }
/// Without weights, the percentile lies this many steps down from the largest value.
TW_FN Real steps_from_top(i64 total, Real alpha) { return real(total - 1) * (real(1) - alpha); }

TW_FN i64 target_weight(i64 total, Real alpha, bool weighted) {
  return weighted ? min_of(to_i64(weighted_threshold(total, alpha)), total - 1)
                  : total - 1 - to_i64(steps_from_top(total, alpha));
}

/// Sums the weights by leaf and next digit, in `copies` tables to reduce atomic contention.
struct SumDigitWeights {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 leaves;
    u32 copies;
    u32 shift;
    u32 weighted;
    Real scale;
  };
  /// `digit_values` or more if the key differs in a digit that is already fixed.
  static TW_FN u64 digit_of(u64 key, u64 fixed, u32 shift) { return (key ^ fixed) >> shift; }

  static TW_FN void item(u64 row, Params p, In<u64> keys, In<u32> leaves, In<f32> weights,
                         In<RadixSearch> searches, Out<Atomic> digit_sums) {
    const u32 leaf = leaves[row];
    if (leaf == no_leaf) return;
    const u64 digit = digit_of(keys[row], searches[leaf].key, p.shift);
    if (digit >= digit_values) return;
    const u64 at = (u64(u32(row) % p.copies) * p.leaves + leaf) * digit_values + digit;
    add_wide(digit_sums + 2 * at, p.weighted != 0 ? u64(fixed_weight(weights[row], p.scale)) : 1);
  }
};

/// Adds up the copies, and clears them.
struct MergeDigitSums {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 copies;
  };
  static TW_FN void item(u64 i, Params p, Out<i64> copies, Out<i64> digit_sums) {
    i64 sum = 0;
    for (u64 at = i; at < p.count * p.copies; at += p.count) {
      sum += copies[at];
      copies[at] = 0;
    }
    digit_sums[i] = sum;
  }
};

struct SelectDigit {
  TW_KERNEL(32)
  struct Params {
    u64 count;
    u32 shift;
    u32 weighted;
    Real alpha;
  };
  static TW_FN void item(u64 leaf, Params p, In<i64> digit_sums, Out<RadixSearch> searches) {
    In<i64> own = digit_sums + leaf * digit_values;
    RadixSearch search = searches[leaf];
    if (p.shift == 64 - digit_bits) {
      for (u32 digit = 0; digit < digit_values; ++digit) search.total += own[digit];
    }
    const i64 target = target_weight(search.total, p.alpha, p.weighted != 0);
    u64 digit = 0;
    while (digit + 1 < digit_values && search.below + own[digit] <= target) {
      search.below += own[digit++];
    }
    search.key |= digit << p.shift;
    searches[leaf] = search;
  }
};

/// The words that describe the neighbours of a leaf's value. Each is a maximum, and starts at 0.
enum NeighbourWord : u32 {
  neighbour_lower_high,  // the halves of the next lower key
  neighbour_lower_low,
  neighbour_first_row,     // the complement of the first row that has the value
  neighbour_first_weight,  // the bits of that row's weight
  neighbour_more,          // whether any row comes after that one in order
  neighbour_words,
};

/// Runs twice, since the second half of the words depends on the first.
struct FindNeighbours {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 second;
    u32 weighted;
  };
  static TW_FN void raise(Out<Atomic> word, u32 value) {
    if (atomic_load(word) < value) atomic_max(word, value);
  }
  static TW_FN void item(u64 row, Params p, In<u64> keys, In<u32> leaves, In<f32> weights,
                         In<RadixSearch> searches, Out<Atomic> words) {
    const u32 leaf = leaves[row];
    if (leaf == no_leaf) return;
    Out<Atomic> own = words + u64(leaf) * neighbour_words;
    const u64 key = keys[row];
    const u64 found = searches[leaf].key;
    const u32 high = key < found ? u32(key >> 32) : 0;
    const u32 first = key == found ? ~u32(row) : 0;
    if (p.second == 0) {
      raise(own + neighbour_lower_high, high);
      raise(own + neighbour_first_row, first);
      return;
    }
    const bool is_first = first != 0 && first == atomic_load(own + neighbour_first_row);
    const bool is_near = high != 0 && high == atomic_load(own + neighbour_lower_high);
    if (is_near) raise(own + neighbour_lower_low, u32(key));
    if (is_first && p.weighted != 0) raise(own + neighbour_first_weight, bits_of(weights[row]));
    raise(own + neighbour_more, key >= found && !is_first ? 1 : 0);
  }
};

}  // namespace boost
}  // namespace tanglewood
