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
  // These take all the scores of a row together.
  link_softmax,
  link_sorted,
  link_sorted_squares,
  // Each of these gives a mean and a standard deviation.
  link_normal,
  link_lognormal,
  link_negative_binomial,
};

struct Link {
  u32 kind;
  u32 outputs;
  Real slope;  // of a sigmoid
};

TW_FN bool needs_whole_row(Link link) { return link.kind >= link_softmax; }

TW_FN Real sign_of(Real x) { return x > real(0) ? real(1) : x < real(0) ? real(-1) : real(0); }
TW_FN Real logistic(Real x) { return real(1) / (real(1) + exponential(-x)); }
TW_FN Real softplus(Real x) { return log_one_plus(exponential(x)); }

/// The prediction for a score by itself. A link that needs the whole row leaves it as it is.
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

/// Quantiles seldom cross, so there is little to move.
template <class Pointer>
TW_FN void sort_quantiles(Link link, Pointer scores, u64 stride) {
  for (u64 next = 0; next < link.outputs * stride; next += stride) {
    Real score = scores[next];
    if (link.kind == link_sorted_squares) score = score * absolute(score);
    u64 at = next;
    for (; at != 0 && score < scores[at - stride]; at -= stride) scores[at] = scores[at - stride];
    scores[at] = score;
  }
}

template <class Pointer>
TW_FN void find_moments(Link link, Pointer scores, u64 stride) {
  const Real spread = exponential(scores[stride]);
  scores[stride] = spread;
  if (link.kind == link_normal) return;
  const bool is_count = link.kind == link_negative_binomial;
  const Real variance = either(is_count, real(0), spread * spread);
  const Real mean = exponential(scores[0] + real(0.5F) * variance);
  scores[0] = mean;
  scores[stride] = is_count ? square_root(mean + spread * mean * mean)
                            : mean * square_root(exp_minus_one(variance));
}

/// Turns one row's scores, which lie `stride` apart, into its predictions.
template <class Pointer>
TW_FN void apply_link(Link link, Pointer scores, u64 stride) {
  const u64 end = link.outputs * stride;
  if (link.kind >= link_normal) return find_moments(link, scores, stride);
  if (link.kind >= link_sorted) return sort_quantiles(link, scores, stride);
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
