#include "boost/objective/percentile.h"

#include <algorithm>
#include <array>

#include "boost/objective/percentile.kernel.h"
#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

using AroundWords = std::array<u32, around_words>;

/// What lies around a leaf's value, in the order of values and then of rows.
struct Neighbours {
  u64 lower_key = 0;  // 0 if there is none
  bool seen = false;
  f32 first_weight = 0;
  bool more = false;

  /// Workers come in the order of their rows.
  void add(const AroundWords& words) {
    lower_key = std::max(lower_key, u64{words[around_lower_high]} << 32 | words[around_lower_low]);
    more = more || words[around_more] != 0;
    if (words[around_first_row] == 0) return;
    if (seen) {
      more = true;
    } else {
      seen = true;
      first_weight = f32_from_bits(words[around_first_weight]);
    }
  }
};

/// How the value found and the one before it make the percentile.
struct Blend {
  double lower;
  double upper;
  double gap;
};

double unweighted(Cursor cursor, Blend blend, Real alpha) {
  if (sought_weight(cursor.total, alpha, false) != cursor.below) return blend.upper;
  const double steps = steps_from_top(cursor.total, alpha).value;
  return blend.upper - blend.gap * (steps - double(i64(steps)));
}

double weighted(Cursor cursor, Blend blend, const Neighbours& around, Real alpha, Real scale) {
  const i64 first_weight = fixed_weight(around.first_weight, scale);
  const bool lands_on_first =
      sought_weight(cursor.total, alpha, true) < cursor.below + first_weight;
  if (!lands_on_first || !around.more) return blend.upper;
  if (around.first_weight < 1) return blend.lower;
  const double past = weighted_threshold(cursor.total, alpha).value - double(cursor.below);
  return past / double(first_weight) * blend.gap + blend.lower;
}

}  // namespace

static void run_on_cpu(CpuLaunch<TallyDigits> launch, const u64* keys, const u32* leaves,
                       const f32* weights, const Cursor* cursors, Atomic* tallies) {
  launch.thread_pool.run(launch.params.copies, [=, p = launch.params](u64 copy, unsigned) {
    i64* own = reinterpret_cast<i64*>(tallies) + copy * p.leaves * digit_values;
    const u64 end = p.count * (copy + 1) / p.copies;
    for (u64 row = p.count * copy / p.copies; row < end; ++row) {
      const u64 leaf = leaves[row];
      if (leaf == no_leaf) continue;
      const u64 digit = TallyDigits::digit_of(keys[row], cursors[leaf].key, p.shift);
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
  launch<KeyResiduals>(queue, {rows, has_bag ? bag.size : rows, has_bag, has_tree, 0}, bag.rows,
                       leaves_of_rows, scores, labels, keys, bag_leaves);

  const bool has_weights = total_weight > 0;
  const Real scale = fixed_scale(real(total_weight));
  const u64 cells = u64{leaves} * digit_values;
  const u32 most_copies = queue.capabilities().runs_cpu_loops ? queue.thread_pool().size() : 256;
  const auto copies = u32(std::clamp<u64>(rows / (8 * cells), 1, most_copies));
  const auto copied = zeros<i64>(queue, cells * copies);
  const auto tallies = queue.allocate<i64>(cells);
  const auto cursors = zeros<Cursor>(queue, leaves);
  for (u32 shift = 64; shift != 0;) {
    shift -= digit_bits;
    launch<TallyDigits>(queue, {rows, leaves, copies, shift, has_weights, scale}, keys, bag_leaves,
                        weights, cursors, copied.as<Atomic>());
    launch<FoldTallies>(queue, {cells, copies}, copied, tallies);
    if (collective != nullptr) collective->sum(queue, tallies);
    launch<FixDigit>(queue, {leaves, shift, has_weights, real(alpha)}, tallies, cursors);
  }

  const auto words = zeros<AroundWords>(queue, leaves);
  for (const u32 second : {0, 1}) {
    launch<LookAround>(queue, {rows, second, has_weights}, keys, bag_leaves, weights, cursors,
                       words.as<Atomic>());
  }
  std::vector<Neighbours> around(leaves);
  const auto all_words = gather_all(collective, queue.download(words));
  for (u64 i = 0; i < all_words.size(); ++i) around[i % leaves].add(all_words[i]);

  std::vector<double> values;
  for (const Cursor& cursor : queue.download(cursors)) {
    const Neighbours& near = around[values.size()];
    Blend blend{value_of_key(near.lower_key).value, value_of_key(cursor.key).value, 0};
    blend.gap = blend.upper - blend.lower;
    if (!has_tree) blend.gap = f32(blend.gap);  // labels are subtracted as f32
    if (cursor.total == 0) {
      values.push_back(real_nan().value);
    } else if (near.lower_key == 0) {
      values.push_back(blend.upper);
    } else {
      values.push_back(has_weights ? weighted(cursor, blend, near, real(alpha), scale)
                                   : unweighted(cursor, blend, real(alpha)));
    }
  }
  return values;
}

}  // namespace tanglewood::boost
