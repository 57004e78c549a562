// How raw scores become predictions.
#pragma once

#include "kernel/real_math.kernel.h"

namespace tanglewood {
namespace boost {

enum LinkKind : u32 {
  link_identity,
  link_signed_square,
  link_exponential,
  link_sigmoid,
  link_softplus,
  link_softmax,
};

struct Link {
  u32 kind;
  u32 outputs;
  Real slope;  // of a sigmoid
};

TW_FN Real sign_of(Real x) { return x > real(0) ? real(1) : x < real(0) ? real(-1) : real(0); }
TW_FN Real logistic(Real x) { return real(1) / (real(1) + exponential(-x)); }
TW_FN Real softplus(Real x) { return log_one_plus(exponential(x)); }

/// The prediction for a score by itself. Softmax needs the whole row, and leaves it as it is.
TW_FN Real linked(Link link, Real score) {
  switch (link.kind) {
    case link_signed_square:
      return sign_of(score) * score * score;
    case link_exponential:
      return exponential(score);
    case link_sigmoid:
      return logistic(link.slope * score);
    case link_softplus:
      return softplus(score);
    default:
      return score;
  }
}

/// Turns one row's scores, which lie `stride` apart, into its predictions.
template <class Pointer>
TW_FN void apply_link(Link link, Pointer scores, u64 stride) {
  const u64 end = link.outputs * stride;
  if (link.kind != link_softmax) {
    for (u64 at = 0; at < end; at += stride) scores[at] = linked(link, scores[at]);
    return;
  }
  Real largest = scores[0];
  for (u64 at = stride; at < end; at += stride) largest = max_of<Real>(largest, scores[at]);
  Real total = real(0);
  for (u64 at = 0; at < end; at += stride) {
    scores[at] = exponential(scores[at] - largest);
    total = total + scores[at];
  }
  for (u64 at = 0; at < end; at += stride) scores[at] = scores[at] / total;
}

/// Scores to predictions, in place, for `count` rows.
struct ApplyLink {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 2048 };
  struct Params {
    u64 count;
    u64 row_stride;
    u64 output_stride;
    Link link;
  };
  static TW_FN void item(u64 row, Params p, Out<Real> scores) {
    apply_link(p.link, scores + row * p.row_stride, p.output_stride);
  }
};

}  // namespace boost
}  // namespace tanglewood
