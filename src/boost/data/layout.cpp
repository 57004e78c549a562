#include "boost/data/layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "boost/data/find_bins.h"
#include "boost/data/sample.h"
#include "boost/log.h"
#include "boost/parameters.h"

namespace tanglewood::boost {
namespace {

constexpr u32 column_codes = 256;
constexpr u64 max_slots = u64{1} << 31;
/// An entry takes four bytes to a code's one, and about twice that in time.
constexpr u64 codes_per_entry = 8;
/// Likewise for the offset that each row needs once there are any entries.
constexpr u64 codes_per_offset = 16;

/// What the sample says about the rows in which a feature is unusual.
struct Usage {
  u32 rows = 0;
  std::vector<u32> positions;  // those not zero, if the feature may join a bundle
};

/// Features that will share a column, if they get one.
struct Group {
  std::vector<u32> features;
  u32 codes = 0;
  u64 rows = 0;
  std::vector<bool> taken{};  // by position in the sample
};

bool may_bundle(const FeatureBins& bins) {
  return bins.usable && bins.usual_bin == bins.zero_bin && bins.count <= column_codes / 4;
}

/// First fit, from the fullest feature down. A feature joins only if chance would have made it
/// clash several times, since one clash outside the sample costs another pass over the table.
std::vector<Group> form_groups(const std::vector<FeatureBins>& features,
                               const std::vector<Usage>& usage, u64 sample_rows) {
  constexpr std::size_t most_open = 256;
  const u64 telling_overlap = 5 * sample_rows;
  std::vector<u32> order;
  for (u32 feature = 0; feature < features.size(); ++feature) {
    if (features[feature].usable && features[feature].count <= column_codes) {
      order.push_back(feature);
    }
  }
  std::ranges::stable_sort(order, std::greater{}, [&](u32 feature) { return usage[feature].rows; });

  std::vector<Group> groups;
  std::vector<std::size_t> open;
  for (const u32 feature : order) {
    const u64 rows = usage[feature].rows;
    const std::vector<u32>& positions = usage[feature].positions;
    const u32 codes = features[feature].count;
    const auto home = positions.empty() ? open.end() : std::ranges::find_if(open, [&](auto index) {
      const Group& group = groups[index];
      return group.codes + codes <= column_codes && group.rows * rows >= telling_overlap &&
             std::ranges::none_of(positions, [&](u32 position) { return group.taken[position]; });
    });
    const bool joins = home != open.end();
    Group& group = joins ? groups[*home] : groups.emplace_back(Group{{}, 1});
    group.features.push_back(feature);
    group.codes += codes;
    group.rows += rows;
    if (!joins) {
      if (positions.empty() || rows * rows < telling_overlap || open.size() == most_open) continue;
      open.push_back(groups.size() - 1);
      group.taken.resize(sample_rows);
    }
    for (const u32 position : positions) group.taken[position] = true;
  }
  return groups;
}

/// Sparse groups go among the entries, if together they save more than the offsets cost.
Columns choose_columns(std::vector<Group> groups, u64 sample_rows, bool allow_entries) {
  const auto is_sparse = [&](const Group& group) {
    return group.rows * codes_per_entry < sample_rows;
  };
  u64 saved = 0;
  for (const Group& group : groups) {
    if (is_sparse(group)) saved += sample_rows - group.rows * codes_per_entry;
  }
  if (allow_entries && saved > codes_per_offset * sample_rows) std::erase_if(groups, is_sparse);

  Columns columns;
  for (Group& group : groups) {
    std::ranges::sort(group.features);
    columns.push_back(std::move(group.features));
  }
  std::ranges::sort(columns);
  return columns;
}

std::vector<bool> mark_categorical(u32 features, std::span<const u32> categorical,
                                   const Parameters& parameters) {
  std::vector<bool> marks(features);
  const std::vector<int>& monotone = parameters.monotone_constraints;
  for (const u32 feature : categorical) {
    if (feature >= features) {
      fail("categorical_feature has ", feature, ", but data has ", features, " columns");
    }
    if (feature < monotone.size() && monotone[feature] != 0) {
      fail("The output cannot be monotone with respect to categorical features, such as feature ",
           feature);
    }
    marks[feature] = true;
  }
  return marks;
}

}  // namespace

Layout make_layout(std::vector<FeatureBins> features, const Columns& columns) {
  Layout layout;
  layout.features = std::move(features);
  std::vector<bool> placed(layout.features.size());
  u64 slots = 0;
  const auto place = [&](u32 feature, u32 column) {
    if (feature >= placed.size() || placed[feature] || !layout.features[feature].usable) {
      fail("feature ", feature, " cannot be stored in column ", column);
    }
    placed[feature] = true;
    layout.places.push_back({feature, column, u32(slots)});
    slots += layout.features[feature].count;
    if (slots > max_slots) fail("the features have more than ", max_slots, " bins in all");
  };

  for (u32 column = 0; column < columns.size(); ++column) {
    if (columns[column].size() != 1) ++slots;
    for (const u32 feature : columns[column]) place(feature, column);
    if (columns[column].empty() || slots - layout.column_slots.back() > column_codes) {
      fail("the bins of column ", column, " do not suit a byte");
    }
    layout.column_slots.push_back(slots);
  }
  for (u32 feature = 0; feature < placed.size(); ++feature) {
    if (layout.features[feature].usable && !placed[feature]) place(feature, Layout::no_column);
  }
  layout.slots = slots;
  std::ranges::sort(layout.places, {}, &Layout::Place::feature);
  return layout;
}

Columns columns_of(const Layout& layout) {
  Columns columns(layout.columns());
  for (const Layout::Place& place : layout.places) {
    if (place.column != Layout::no_column) columns[place.column].push_back(place.feature);
  }
  return columns;
}

Layout find_layout(Queue& queue, const Matrix& matrix, const RowSample& sample,
                   std::span<const u32> categorical, const Parameters& parameters) {
  const u32 count = matrix.columns();
  const std::vector<int>& max_bins = parameters.max_bin_by_feature;
  if (!max_bins.empty() && max_bins.size() != count) {
    fail("max_bin_by_feature has ", max_bins.size(), " values, but data has ", count, " columns");
  }
  const std::vector<bool> is_categorical = mark_categorical(count, categorical, parameters);
  const double leaf_rows = double(parameters.min_data_in_leaf) * sample.size / sample.whole_rows;

  std::vector<FeatureBins> features(count);
  std::vector<Usage> usage(count);
  std::vector<u8> bad_category(count);
  std::vector<DistinctValues> tallies(queue.thread_pool().size());
  for_each_sampled_column(queue, matrix, sample, [&](const SampledColumn& column, unsigned worker) {
    const u32 feature = column.feature;
    DistinctValues& tally = tallies[worker];
    column.doubles.empty() ? tally.count(column.floats) : tally.count(column.doubles);
    FoundBins found = find_bins(
        tally, {.sample_rows = sample.size,
                .max_bins = u32(max_bins.empty() ? parameters.max_bin : max_bins[feature]),
                .min_rows_in_bin = u32(parameters.min_data_in_bin),
                .min_rows_in_leaf = parameters.feature_pre_filter ? u32(leaf_rows) : 0,
                .categorical = is_categorical[feature],
                .use_missing = parameters.use_missing,
                .zero_as_missing = parameters.zero_as_missing});
    usage[feature].rows = found.unusual_rows;
    if (parameters.enable_bundle && may_bundle(found.bins) &&
        column.positions.size() < sample.size / 4 * 3) {
      usage[feature].positions.assign(column.positions.begin(), column.positions.end());
    }
    bad_category[feature] = found.bad_category;
    features[feature] = std::move(found.bins);
  });

  for (u32 feature = 0; feature < count; ++feature) {
    if (bad_category[feature] != 0) {
      warn("Categorical feature ", feature,
           " has values that are negative or above 2147483647. They count as missing.");
    }
  }
  const Columns columns = choose_columns(form_groups(features, usage, sample.size), sample.size,
                                         parameters.is_enable_sparse);
  return make_layout(std::move(features), columns);
}

Layout unbundled(const Layout& layout, std::span<const u32> features) {
  Columns columns = columns_of(layout);
  for (std::vector<u32>& column : columns) {
    std::erase_if(column,
                  [&](u32 feature) { return std::ranges::binary_search(features, feature); });
  }
  std::erase(columns, std::vector<u32>{});
  const bool has_entries = layout.slots > layout.column_slots.back();
  if (!has_entries && features.size() <= codes_per_offset) {
    for (const u32 feature : features) columns.push_back({feature});
  }
  return make_layout(layout.features, columns);
}

}  // namespace tanglewood::boost
