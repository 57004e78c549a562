// Squared distances, and the order of points by them.
//
// Every loop sums the squares of differences in order of axis, and fuses nothing. So a distance has
// the same bits on every device, it does not cancel far from the origin, and since rounding is
// monotonic, the same sum for a box is never more than that for a point inside it.
#pragma once

#include "graph/structure/ids.kernel.h"

namespace tanglewood {
namespace graph {
namespace spatial {

template <class T>
TW_FN T infinity() {
  return T(f32_from_bits(0x7F800000U));
}

template <class T>
TW_FN T not_a_number() {
  return T(f32_from_bits(0x7FC00000U));
}

template <class T>
TW_FN T squared(T x) {
  return x * x;
}

/// One axis's term of the squared distance to a box.
template <class T>
TW_FN T squared_gap(T x, T low, T high) {
  return squared(x - min_of(max_of(x, low), high));
}

/// A point and its squared distance, which is never NaN.
template <class T>
struct alignas(8) Neighbor {
  T distance;
  u32 id;
};

template <class T>
TW_FN bool is_nearer(Neighbor<T> a, Neighbor<T> b) {
  return a.distance < b.distance || (a.distance == b.distance && a.id < b.id);
}

template <class T>
TW_FN Neighbor<T> farther_of(Neighbor<T> a, Neighbor<T> b) {
  return either(a.distance > b.distance || (a.distance == b.distance && a.id < b.id), a, b);
}

}  // namespace spatial
}  // namespace graph
}  // namespace tanglewood
