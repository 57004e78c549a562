// Between all the rows of a data set and those that have one of its labels. `places` gives each
// row's place among those.
#pragma once

#include "boost/objective/percentile.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 { unlabelled = 0xffffffffU };

struct PackScores {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 row, Params /*p*/, In<u32> places, In<Real> scores, Out<Real> packed) {
    if (places[row] != unlabelled) packed[places[row]] = scores[row];
  }
};

/// A row that is out of the bag gets `no_leaf`.
struct PackLeaves {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 has_bag;
  };
  static TW_FN void item(u64 i, Params p, In<u32> places, In<u32> bag, In<u32> bag_size,
                         In<u32> leaves, Out<u32> packed) {
    const u32 row = p.has_bag != 0 ? bag[i] : u32(i);
    const bool is_out = p.has_bag != 0 && i >= bag_size[0];
    if (places[row] != unlabelled) packed[places[row]] = is_out ? u32(no_leaf) : leaves[row];
  }
};

/// Moves the bits of f32, since some GPUs flush small ones to zero.
struct UnpackDerivatives {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 labelled;
  };
  static TW_FN void item(u64 row, Params p, In<u32> places, In<u32> packed, Out<u32> gradients,
                         Out<u32> hessians) {
    const u32 place = places[row];
    gradients[row] = place == unlabelled ? 0 : packed[place];
    hessians[row] = place == unlabelled ? 0 : packed[p.labelled + place];
  }
};

}  // namespace boost
}  // namespace tanglewood
