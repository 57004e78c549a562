#include "boost/objective/percentile.h"

#include <algorithm>
#include <array>

#include "boost/objective/percentile.kernel.h"
#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

using NeighbourWords = std::array<u32, neighbour_words>;

/// The neighbours of a leaf's selected value, in order of value and then of row.
struct Neighbours {
  u64 lower_key = 0;  // 0 if there is none
  bool seen = false;
  f32 first_weight = 0;
  bool more = false;

  /// Workers come in the order of their rows.
  void add(const NeighbourWords& words) {
    lower_key =
        std::max(lower_key, u64{words[neighbour_lower_high]} << 32 | words[neighbour_lower_low]);
    more = more || words[neighbour_more] != 0;
    if (words[neighbour_first_row] == 0) return;
    if (seen) {
      more = true;
    } else {
      seen = true;
      first_weight = f32_from_bits(words[neighbour_first_weight]);
    }
  }
};

/// The selected value and the one before it, between which the percentile is interpolated.
struct Interval {
  double lower;
  double upper;
  double width;
};

double unweighted(RadixSearch search, Interval interval, Real alpha) {
  if (target_weight(search.total, alpha, false) != search.below) return interval.upper;
  const double steps = steps_from_top(search.total, alpha).value;
  return interval.upper - interval.width * (steps - double(i64(steps)));
}

double weighted(RadixSearch search, Interval interval, const Neighbours& neighbours, Real alpha,
                Real scale) {
  const i64 first_weight = fixed_weight(neighbours.first_weight, scale);
  const bool lands_on_first =
      target_weight(search.total, alpha, true) < search.below + first_weight;
  if (!lands_on_first || !neighbours.more) return interval.upper;
  if (neighbours.first_weight < 1) return interval.lower;
  const double past = weighted_threshold(search.total, alpha).value - double(search.below);
  return past / double(first_weight) * interval.width + interval.lower;
}

}  // namespace

static void run_on_cpu(CpuLaunch<SumDigitWeights> launch, const u64* keys, const u32* leaves,
                       const f32* weights, const RadixSearch* searches, Atomic* digit_sums) {
  launch.thread_pool.run(launch.params.copies, [=, p = launch.params](u64 copy, unsigned) {
    i64* own = reinterpret_cast<i64*>(digit_sums) + copy * p.leaves * digit_values;
    const u64 end = p.count * (copy + 1) / p.copies;
    for (u64 row = p.count * copy / p.copies; row < end; ++row) {
      const u64 leaf = leaves[row];
      if (leaf == no_leaf) continue;
      const u64 digit = SumDigitWeights::digit_of(keys[row], searches[leaf].key, p.shift);
      if (digit >= digit_values) continue;
      own[leaf * digit_values + digit] += p.weighted != 0 ? fixed_weight(weights[row], p.scale) : 1;
    }
  });
}

double Percentiles::of_labels() const { return f32(of_leaves(1, {}, {}, {})[0]); }

std::vector<double> Percentiles::of_leaves(u32 leaves, Span<const u32> leaves_of_rows,
                                           const Bag& bag, Span<const Real> scores) const {
  const auto rows = u32(labels.size());
  const bool has_bag = !bag.rows.empty();
  const bool has_tree = leaves > 1;
  const auto keys = queue.allocate<u64>(rows);
  const auto bag_leaves = queue.allocate<u32>(rows);
  launch<KeyResiduals>(queue, {rows, has_bag, has_tree}, bag.rows, bag.size, leaves_of_rows, scores,
                       labels, keys, bag_leaves);

  const bool has_weights = total_weight > 0;
  const Real scale = fixed_scale(real(total_weight));
  const u64 cells = u64{leaves} * digit_values;
  const u32 max_copies = queue.capabilities().runs_cpu_loops ? queue.thread_pool().size() : 256;
  const auto copies = u32(std::clamp<u64>(rows / (8 * cells), 1, max_copies));
  const auto copied = zeros<i64>(queue, cells * copies);
  const auto digit_sums = queue.allocate<i64>(cells);
  const auto searches = zeros<RadixSearch>(queue, leaves);
  for (u32 shift = 64; shift != 0;) {
    shift -= digit_bits;
    launch<SumDigitWeights>(queue, {rows, leaves, copies, shift, has_weights, scale}, keys,
                            bag_leaves, weights, searches, copied.as<Atomic>());
    launch<MergeDigitSums>(queue, {cells, copies}, copied, digit_sums);
    if (collective != nullptr) collective->all_reduce(queue, digit_sums);
    launch<SelectDigit>(queue, {leaves, shift, has_weights, real(alpha)}, digit_sums, searches);
  }

  const auto words = zeros<NeighbourWords>(queue, leaves);
  for (const u32 second : {0, 1}) {
    launch<FindNeighbours>(queue, {rows, second, has_weights}, keys, bag_leaves, weights, searches,
                           words.as<Atomic>());
  }
  std::vector<Neighbours> neighbours(leaves);
  const auto all_words = all_gather_values(collective, queue.download(words));
  for (u64 i = 0; i < all_words.size(); ++i) neighbours[i % leaves].add(all_words[i]);

  std::vector<double> values;
  for (const RadixSearch& search : queue.download(searches)) {
    const Neighbours& near = neighbours[values.size()];
    Interval interval{value_of_key(near.lower_key).value, value_of_key(search.key).value, 0};
    interval.width = interval.upper - interval.lower;
    if (!has_tree) interval.width = f32(interval.width);  // labels are subtracted as f32
    if (search.total == 0) {
      values.push_back(real_nan().value);
    } else if (near.lower_key == 0) {
      values.push_back(interval.upper);
    } else {
      values.push_back(has_weights ? weighted(search, interval, near, real(alpha), scale)
                                   : unweighted(search, interval, real(alpha)));
    }
  }
  return values;
}

}  // namespace tanglewood::boost
