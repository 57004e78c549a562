// Areas under the ROC and precision-recall curves. Rows are sorted by descending score, with prefix
// sums of fixed-point weights. The last row of each run of equal scores adds the run's term.
#pragma once

#include "boost/sum/fixed.kernel.h"
#include "boost/sum/prefix.kernel.h"

namespace tanglewood {
namespace boost {

struct GatherSortedWeights {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 weighted;
    Real positive_scale;
    Real negative_scale;
  };
  static TW_FN void item(u64 i, Params p, In<u32> order, In<Real> scores, In<f32> labels,
                         In<f32> weights, Out<u64> keys, Out<WeightSums> weight_sums) {
    const u32 row = order[i];
    const bool positive = real(labels[row]) > real(0);
    const i64 weight = fixed_weight(p.weighted != 0 ? weights[row] : 1.0F,
                                    positive ? p.positive_scale : p.negative_scale);
    keys[i] = key_of(scores[row]);
    weight_sums[i].positive = positive ? weight : 0;
    weight_sums[i].negative = positive ? 0 : weight;
  }
};

struct AreaTerms {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 precision;
    Real positive_unit;
    Real negative_unit;
  };
  static TW_FN void item(u64 last, Params p, In<u64> keys, In<WeightSums> running,
                         Out<Real> terms) {
    const u64 key = keys[last];
    terms[last] = real(0);
    if (last + 1 < p.count && keys[last + 1] == key) return;
    u64 first = last;
    if (last != 0 && keys[last - 1] == key) {
      for (u64 low = 0; low < first;) {
        const u64 middle = (low + first) / 2;
        if (keys[middle] == key) {
          first = middle;
        } else {
          low = middle + 1;
        }
      }
    }
    WeightSums before = {0, 0};
    if (first != 0) before = running[first - 1];
    const WeightSums after = running[last];
    if (p.precision == 0) {
      terms[last] = real(after.negative - before.negative) * p.negative_unit *
                    (real(before.positive + after.positive) * real(0.5F) * p.positive_unit);
    } else if (after.positive != before.positive) {
      const Real found = real(after.positive) * p.positive_unit;
      terms[last] = real(after.positive - before.positive) * p.positive_unit *
                    (found / (found + real(after.negative) * p.negative_unit));
    }
  }
};

/// The rows of two classes, with scores that rise toward the second.
struct ProjectPair {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 rows;
    u32 classes;
    u32 weighted;
    u32 first_class;
    u32 second_class;
  };
  /// `costs` is [class][class]. `by_class` lists the rows, and `offsets` where each class starts.
  static TW_FN void item(u64 i, Params p, In<Real> scores, In<f32> weights, In<Real> costs,
                         In<u32> by_class, In<u32> offsets, Out<Real> pair_scores,
                         Out<f32> pair_labels, Out<f32> pair_weights) {
    const u32 firsts = offsets[p.first_class + 1] - offsets[p.first_class];
    const u32 row =
        by_class[i < firsts ? offsets[p.first_class] + i : offsets[p.second_class] + i - firsts];
    In<Real> first = costs + u64(p.first_class) * p.classes;
    In<Real> second = costs + u64(p.second_class) * p.classes;
    Real projection = real(0);
    for (u64 k = 0; k < p.classes; ++k)
      projection = projection + (first[k] - second[k]) * scores[k * p.rows + row];
    pair_scores[i] = (second[p.first_class] + first[p.second_class]) * projection;
    pair_labels[i] = i < firsts ? 0.0F : 1.0F;
    pair_weights[i] = p.weighted != 0 ? weights[row] : 1.0F;
  }
};

}  // namespace boost
}  // namespace tanglewood
