#pragma once

#include "kernel/real.kernel.h"

namespace tanglewood {
namespace boost {

struct Rescale {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    Real factor;
    Real shift;
  };
  static TW_FN void item(u64 i, Params p, Out<Real> scores) {
    scores[i] = scores[i] * p.factor + p.shift;
  }
};

}  // namespace boost
}  // namespace tanglewood
