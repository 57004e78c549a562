#include "boost/data/find_bins.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace tanglewood::boost {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double most_freq_min_share = 0.7;

/// The distinct values of one sign.
struct Side {
  std::span<const double> values;
  std::span<const u32> counts;
  u32 rows = std::reduce(counts.begin(), counts.end());
};

/// A feature's sample in ascending order: negatives, zeros, positives.
struct Sample {
  Side negative;
  Side positive;
  u32 zeros;
  u32 nans;  // unless they count as zeros
};

Sample divide(const DistinctValues& distinct, const BinOptions& options) {
  const auto values = distinct.values();
  const auto counts = distinct.counts();
  const std::size_t middle = std::ranges::lower_bound(values, 0.0) - values.begin();
  const Side negative{values.first(middle), counts.first(middle)};
  const Side positive{values.subspan(middle), counts.subspan(middle)};
  const u32 nans = options.use_missing && !options.zero_as_missing ? distinct.nans() : 0;
  return {negative, positive, options.sample_rows - negative.rows - positive.rows - nans, nans};
}

/// Bounds between the values of a side, for at most `bins` bins.
std::vector<double> inner_bounds(const Side& side, u32 bins, u32 min_rows) {
  const auto& [values, counts, rows] = side;
  std::vector<double> bounds;
  const auto cut_after = [&](std::size_t i) {
    const double bound = std::nextafter((side.values[i] + side.values[i + 1]) / 2, infinity);
    if (!bounds.empty() && bound <= std::nextafter(bounds.back(), infinity)) return false;
    bounds.push_back(bound);
    return true;
  };

  u32 held = 0;
  if (values.size() <= bins) {
    for (std::size_t i = 0; i + 1 < values.size(); ++i) {
      held += counts[i];
      if (held >= min_rows && cut_after(i)) held = 0;
    }
    return bounds;
  }

  // A heavy value gets a bin to itself, and the light ones share the other bins evenly.
  bins = std::max(std::min(bins, rows / min_rows), 1U);
  const u32 heavy = divide_up(rows, bins);
  i64 light_bins = bins;
  i64 light_rows = rows;
  for (const u32 count : counts) {
    light_bins -= count >= heavy ? 1 : 0;
    light_rows -= count >= heavy ? count : 0;
  }
  double target = double(light_rows) / double(light_bins);
  u32 closed = 0;
  for (std::size_t i = 0; i + 1 < values.size(); ++i) {
    const bool light = counts[i] < heavy;
    if (light) light_rows -= counts[i];
    held += counts[i];
    if (!light || held >= target || (counts[i + 1] >= heavy && held >= std::max(1.0, target / 2))) {
      cut_after(i);
      if (++closed >= bins - 1) break;
      held = 0;
      if (light) target = double(light_rows) / double(--light_bins);
    }
  }
  return bounds;
}

/// Zero has a bin of its own, and the two sides share the others by their numbers of rows.
std::vector<double> numerical_bounds(const Sample& sample, u32 bins, u32 min_rows) {
  const double zero = zero_threshold().value;
  std::vector<double> bounds;
  if (sample.negative.rows > 0 && bins > 1) {
    const double share =
        double(sample.negative.rows) / (sample.negative.rows + sample.positive.rows);
    bounds = inner_bounds(sample.negative, std::max(u32(share * (bins - 1)), 1U), min_rows);
    bounds.push_back(-zero);
  }
  if (sample.positive.rows > 0 && bins > bounds.size() + 1) {
    const auto above = inner_bounds(sample.positive, bins - 1 - bounds.size(), min_rows);
    bounds.push_back(zero);
    bounds.insert(bounds.end(), above.begin(), above.end());
  }
  bounds.push_back(infinity);
  return bounds;
}

/// The bounds around zero, then as many forced ones as fit, in ascending order.
std::vector<double> fixed_bounds(const Sample& sample, u32 bins, std::span<const double> forced) {
  const double zero = zero_threshold().value;
  const bool has_negatives = sample.negative.rows > 0;
  std::vector<double> bounds{infinity};
  if (bins >= 2 && has_negatives) bounds.push_back(-zero);
  if (bins == 2 ? !has_negatives : bins > 2 && sample.positive.rows > 0) bounds.push_back(zero);
  for (const double bound : forced) {
    if (bounds.size() < bins && std::abs(bound) > zero && std::isfinite(bound)) {
      bounds.push_back(bound);
    }
  }
  std::ranges::sort(bounds);
  return bounds;
}

/// The intervals between the fixed bounds share the spare bins by their numbers of rows, and the
/// last takes what is left.
std::vector<double> bounds_with_forced(const Sample& sample, u32 bins, const BinOptions& options) {
  const std::vector<double> fixed = fixed_bounds(sample, bins, options.forced_bounds);
  const double spare = bins - double(fixed.size());
  const u32 all_rows = std::max(options.sample_rows - sample.nans, 1U);
  std::vector<double> bounds = fixed;
  double lower = -infinity;
  for (const double upper : fixed) {
    // Zero is alone in its interval, which needs no more bins.
    const Side& side = upper < 0 ? sample.negative : sample.positive;
    const std::size_t first = std::ranges::lower_bound(side.values, lower) - side.values.begin();
    const std::size_t end = std::ranges::lower_bound(side.values, upper) - side.values.begin();
    const Side part{side.values.subspan(first, end - first),
                    side.counts.subspan(first, end - first)};
    const auto left = u32(bins - bounds.size());
    const auto share = u32(std::lround(part.rows * spare / all_rows));
    const u32 more = upper == infinity ? left : std::min(share, left);
    const std::vector<double> inner = inner_bounds(part, more + 1, options.min_rows_in_bin);
    bounds.insert(bounds.end(), inner.begin(),
                  inner.begin() + std::min<i64>(std::ssize(inner), left));
    lower = upper;
  }
  std::ranges::sort(bounds);
  bounds.erase(std::unique(bounds.begin(), bounds.end()), bounds.end());
  return bounds;
}

/// Fills in `bins`, and returns the number of sampled rows in each.
std::vector<u32> find_numerical(const Sample& sample, const BinOptions& options,
                                FeatureBins& bins) {
  const u32 nan_bins = sample.nans > 0 ? 1 : 0;
  const u32 count = options.max_bins - nan_bins;
  bins.bounds = options.forced_bounds.empty()
                    ? numerical_bounds(sample, count, options.min_rows_in_bin)
                    : bounds_with_forced(sample, count, options);
  bins.zero_bin = std::ranges::lower_bound(bins.bounds, 0.0) - bins.bounds.begin();
  if (nan_bins > 0) {
    bins.missing = missing_nan;
  } else if (options.use_missing && options.zero_as_missing && bins.bounds.size() != 2) {
    bins.missing = missing_zero;
  }

  std::vector<u32> rows(bins.bounds.size());
  rows[bins.zero_bin] = sample.zeros;
  for (const Side& side : {sample.negative, sample.positive}) {
    std::size_t first = 0;
    for (std::size_t bin = 0; first < side.values.size(); ++bin) {
      const std::size_t end =
          std::ranges::upper_bound(side.values, bins.bounds[bin]) - side.values.begin();
      rows[bin] += std::reduce(side.counts.begin() + first, side.counts.begin() + end);
      first = end;
    }
  }
  if (nan_bins > 0) rows.push_back(sample.nans);
  return rows;
}

std::vector<u32> find_categorical(const Sample& sample, const BinOptions& options,
                                  FoundBins& found) {
  struct Category {
    i32 value;
    u32 rows;
  };
  std::vector<Category> seen;
  u32 missing = sample.nans;
  const auto see = [&](double value, u32 rows) {
    if (value <= -1 || value >= 0x1p31) {
      missing += rows;
      found.bad_category = true;
    } else if (!seen.empty() && seen.back().value == i32(value)) {
      seen.back().rows += rows;
    } else {
      seen.push_back({i32(value), rows});
    }
  };
  const auto see_all = [&](const Side& side) {
    for (std::size_t i = 0; i < side.values.size(); ++i) see(side.values[i], side.counts[i]);
  };
  see_all(sample.negative);
  // Between two signs, 0 is a category even if no row has it.
  if (sample.zeros > 0 || (sample.negative.rows > 0 && sample.positive.rows > 0)) {
    see(0, sample.zeros);
  }
  see_all(sample.positive);
  std::ranges::stable_sort(seen, std::greater{}, &Category::rows);

  FeatureBins& bins = found.bins;
  bins.categories = {-1};
  std::vector<u32> rows{options.sample_rows};
  const auto rows_to_cover = u32(std::lround(f32(options.sample_rows - missing) * 0.99F));
  const auto bins_to_fill = std::min<std::size_t>(seen.size() + (missing > 0), options.max_bins);
  for (const Category& category : seen) {
    if (options.sample_rows - rows[0] >= rows_to_cover && rows.size() >= bins_to_fill) break;
    if (category.rows < options.min_rows_in_bin && rows.size() > 2) break;
    if (category.value == 0) bins.zero_bin = rows.size();
    bins.categories.push_back(category.value);
    rows.push_back(category.rows);
    rows[0] -= category.rows;
  }
  bins.missing = rows.size() > seen.size() && missing == 0 ? missing_none : missing_nan;
  return rows;
}

bool can_split(const std::vector<u32>& rows, const BinOptions& options) {
  if (options.categorical && rows.size() > 2) return true;
  u32 left = 0;
  for (std::size_t bin = 0; bin + 1 < rows.size(); ++bin) {
    left += rows[bin];
    if (std::min(left, options.sample_rows - left) >= options.min_rows_in_leaf) return true;
  }
  return false;
}

}  // namespace

FoundBins find_bins(const DistinctValues& distinct, const BinOptions& options) {
  const Sample sample = divide(distinct, options);
  FoundBins found;
  FeatureBins& bins = found.bins;
  bins.categorical = options.categorical;
  const std::vector<u32> rows = options.categorical ? find_categorical(sample, options, found)
                                                    : find_numerical(sample, options, bins);
  if (!can_split(rows, options)) {
    bins = {};
    bins.categorical = options.categorical;
    return found;
  }

  bins.usable = true;
  bins.count = rows.size();
  const auto most_freq = std::ranges::max_element(rows);
  const bool dominates = double(*most_freq) / options.sample_rows >= most_freq_min_share;
  bins.most_freq_bin = dominates ? u32(most_freq - rows.begin()) : bins.zero_bin;
  found.stored_rows = options.sample_rows - rows[bins.most_freq_bin];
  if (const auto values = distinct.values(); !values.empty()) {
    bins.min = sample.zeros > 0 ? std::min(values.front(), 0.0) : values.front();
    bins.max = sample.zeros > 0 ? std::max(values.back(), 0.0) : values.back();
  }
  return found;
}

}  // namespace tanglewood::boost
