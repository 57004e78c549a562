#include "graph/sampling/row_sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "graph/error.h"
#include "graph/sampling/sampling.kernel.h"

namespace tanglewood::graph {
namespace {

/// Uniform between 0 and 1, and neither of them.
f64 random_fraction(u64 bits) { return (f64(bits >> 12) + 0.5) * 0x1p-52; }

}  // namespace

std::span<const u32> RowSampler::draw(RowDraws row, u64 stream) {
  if (row.wanted == 0) return {};
  if (picks_.size() < row.wanted) picks_.resize(row.wanted);
  if (!replace_ && row.wanted == row.degree) {
    std::iota(picks_.begin(), picks_.begin() + row.wanted, 0);
  } else if (!weights_) {
    draw_uniformly(row, stream);
  } else if (replace_) {
    draw_by_inversion(row, stream);
  } else {
    draw_by_race(row, stream);
  }
  return {picks_.data(), row.wanted};
}

void RowSampler::draw_uniformly(RowDraws row, u64 stream) {
  const PickEdges::Row plain{stream, 0, row.degree, row.degree, row.wanted};
  if (replace_) {
    for (u32 k = 0; k < row.wanted; ++k) {
      picks_[k] = random_below(random_bits(stream, k), row.degree);
    }
  } else if (u64{row.wanted} * row.wanted < 16 * u64{row.degree}) {
    PickEdges::floyd_sample(plain, picks_.data());
  } else {
    // Every edge is eligible, so it reads none of the arrays.
    PickEdges::selection_sample(plain, {}, nullptr, nullptr, nullptr, picks_.data());
  }
}

void RowSampler::draw_by_inversion(RowDraws row, u64 stream) {
  keys_.resize(row.degree);
  f64 total = 0;
  for (u32 at = 0; at < row.degree; ++at) keys_[at] = total += weight_of(row.first + at);
  if (!std::isnormal(total)) {
    fail<GraphError>("cannot draw with replacement from edges whose weights add up to ", total);
  }
  for (u32 k = 0; k < row.wanted; ++k) {
    const f64 target = random_fraction(random_bits(stream, k)) * total;
    picks_[k] = u32(std::ranges::lower_bound(keys_, target) - keys_.begin());
  }
}

// Each edge arrives after an exponential time whose rate is its weight, and the first ones win
// (Efraimidis and Spirakis, 2006).
void RowSampler::draw_by_race(RowDraws row, u64 stream) {
  keys_.resize(row.degree);
  picks_.resize(row.degree);
  for (u32 at = 0; at < row.degree; ++at) {
    const f64 weight = weight_of(row.first + at);
    keys_[at] = weight > 0 ? -std::log(random_fraction(random_bits(stream, at))) / weight
                           : std::numeric_limits<f64>::infinity();
    picks_[at] = at;
  }
  const auto last = picks_.begin() + row.wanted;
  std::ranges::nth_element(picks_, last, {}, [&](u32 at) { return std::pair(keys_[at], at); });
  std::sort(picks_.begin(), last);  // standard libraries leave them in different orders
}

f64 RowSampler::weight_of(i64 edge) const {
  const f64 weight = (*weights_)[edge];
  if (!std::isfinite(weight) || weight < 0) {
    fail<GraphError>("edge weights must be finite and not negative, but one is ", weight);
  }
  return weight;
}

}  // namespace tanglewood::graph
