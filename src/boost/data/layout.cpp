#include "boost/data/layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "boost/data/find_bins.h"
#include "boost/data/sample.h"
#include "boost/io/forced_files.h"
#include "boost/log.h"
#include "boost/parameters.h"

namespace tanglewood::boost {
namespace {

constexpr u32 column_codes = 256;
constexpr u64 max_total_bins = u64{1} << 31;
/// An entry takes four bytes to a code's one, and about twice that in time.
constexpr u64 codes_per_entry = 8;
/// Likewise for the offset that each row needs once there are any entries.
constexpr u64 codes_per_offset = 16;

/// Some of 32 neighbouring positions in the sample.
struct Positions {
  u32 word;
  u32 bits;
};

std::vector<Positions> in_words(std::span<const u32> positions) {
  std::vector<Positions> words;
  for (std::size_t i = 0; i < positions.size();) {
    Positions own{positions[i] / 32, 0};
    for (; i < positions.size() && positions[i] / 32 == own.word; ++i) {
      own.bits |= 1U << positions[i] % 32;
    }
    words.push_back(own);
  }
  words.shrink_to_fit();
  return words;
}

/// The sampled rows in which a feature is outside its most frequent bin.
struct Usage {
  u32 rows = 0;
  std::vector<Positions> positions;  // those not zero, if the feature may join a bundle
};

/// Features that will share a column, if they get one.
struct Bundle {
  std::vector<u32> features;
  u32 codes = 0;
  u64 rows = 0;
  std::vector<u32> taken{};  // a bit for each position in the sample
};

bool may_bundle(const FeatureBins& bins) {
  return bins.usable && bins.most_freq_bin == bins.zero_bin && bins.count <= column_codes / 4;
}

/// Exclusive feature bundling, by first fit from the densest feature down. A feature joins only if
/// independent features would have conflicted several times in the sample, since one conflict
/// outside it costs another pass over the table.
std::vector<Bundle> form_bundles(const std::vector<FeatureBins>& features,
                                 const std::vector<Usage>& usage, u64 sample_rows) {
  constexpr std::size_t max_open = 256;
  const u64 min_expected_overlap = 5 * sample_rows;
  std::vector<u32> order;
  for (u32 feature = 0; feature < features.size(); ++feature) {
    if (features[feature].usable && features[feature].count <= column_codes) {
      order.push_back(feature);
    }
  }
  std::ranges::stable_sort(order, std::greater{}, [&](u32 feature) { return usage[feature].rows; });

  std::vector<Bundle> bundles;
  std::vector<std::size_t> open;
  for (const u32 feature : order) {
    const u64 rows = usage[feature].rows;
    const std::vector<Positions>& positions = usage[feature].positions;
    const u32 codes = features[feature].count;
    const auto target =
        positions.empty() ? open.end() : std::ranges::find_if(open, [&](auto index) {
          const Bundle& bundle = bundles[index];
          return bundle.codes + codes <= column_codes &&
                 bundle.rows * rows >= min_expected_overlap &&
                 std::ranges::none_of(positions, [&](Positions own) {
                   return (bundle.taken[own.word] & own.bits) != 0;
                 });
        });
    const bool joins = target != open.end();
    Bundle& bundle = joins ? bundles[*target] : bundles.emplace_back(Bundle{{}, 1});
    bundle.features.push_back(feature);
    bundle.codes += codes;
    bundle.rows += rows;
    if (!joins) {
      if (positions.empty() || rows * rows < min_expected_overlap || open.size() == max_open)
        continue;
      open.push_back(bundles.size() - 1);
      bundle.taken.resize(divide_up<u64>(sample_rows, 32));
    }
    for (const auto [word, bits] : positions) bundle.taken[word] |= bits;
  }
  return bundles;
}

/// Sparse bundles are stored as entries, if together they save more than the offsets cost.
Columns choose_columns(std::vector<Bundle> bundles, u64 sample_rows, bool allow_entries) {
  const auto is_sparse = [&](const Bundle& bundle) {
    return bundle.rows * codes_per_entry < sample_rows;
  };
  u64 saved = 0;
  for (const Bundle& bundle : bundles) {
    if (is_sparse(bundle)) saved += sample_rows - bundle.rows * codes_per_entry;
  }
  if (allow_entries && saved > codes_per_offset * sample_rows) std::erase_if(bundles, is_sparse);

  Columns columns;
  for (Bundle& bundle : bundles) {
    std::ranges::sort(bundle.features);
    columns.push_back(std::move(bundle.features));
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
  u64 total_bins = 0;
  const auto add = [&](u32 feature, u32 column) {
    if (feature >= placed.size() || placed[feature] || !layout.features[feature].usable) {
      fail("feature ", feature, " cannot be stored in column ", column);
    }
    placed[feature] = true;
    layout.used_features.push_back({feature, column, u32(total_bins)});
    total_bins += layout.features[feature].count;
    if (total_bins > max_total_bins)
      fail("the features have more than ", max_total_bins, " bins in all");
  };

  for (u32 column = 0; column < columns.size(); ++column) {
    if (columns[column].size() != 1) ++total_bins;
    for (const u32 feature : columns[column]) add(feature, column);
    if (columns[column].empty() || total_bins - layout.column_bin_offsets.back() > column_codes) {
      fail("the bins of column ", column, " do not suit a byte");
    }
    layout.column_bin_offsets.push_back(total_bins);
  }
  for (u32 feature = 0; feature < placed.size(); ++feature) {
    if (layout.features[feature].usable && !placed[feature]) add(feature, Layout::no_column);
  }
  layout.total_bins = total_bins;
  std::ranges::sort(layout.used_features, {}, &Layout::UsedFeature::feature);
  return layout;
}

Columns columns_of(const Layout& layout) {
  Columns columns(layout.columns());
  for (const Layout::UsedFeature& used : layout.used_features) {
    if (used.column != Layout::no_column) columns[used.column].push_back(used.feature);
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
  std::vector<std::vector<double>> forced;
  if (!parameters.forcedbins_filename.empty()) {
    forced = read_forced_bins(parameters.forcedbins_filename, is_categorical, sample.collective);
  }

  std::vector<FeatureBins> features(count);
  std::vector<Usage> usage(count);
  std::vector<u8> bad_category(count);
  std::vector<DistinctValues> distinct_by_thread(queue.thread_pool().size());
  for_each_sampled_column(
      queue, matrix, sample, [&](const SampledColumn& column, unsigned thread_index) {
        const u32 feature = column.feature;
        DistinctValues& distinct = distinct_by_thread[thread_index];
        if (!column.counts.empty()) {
          distinct.assign(column.counts, column.least);
        } else {
          column.doubles.empty() ? distinct.count(column.floats) : distinct.count(column.doubles);
        }
        FoundBins found = find_bins(
            distinct,
            {.sample_rows = sample.size,
             .max_bins = u32(max_bins.empty() ? parameters.max_bin : max_bins[feature]),
             .min_rows_in_bin = u32(parameters.min_data_in_bin),
             .min_rows_in_leaf = parameters.feature_pre_filter ? u32(leaf_rows) : 0,
             .categorical = is_categorical[feature],
             .use_missing = parameters.use_missing,
             .zero_as_missing = parameters.zero_as_missing,
             .forced_bounds = forced.empty() ? std::span<const double>() : forced[feature]});
        usage[feature].rows = found.stored_rows;
        if (parameters.enable_bundle && may_bundle(found.bins) &&
            column.size < sample.size / 4 * 3) {
          usage[feature].positions = in_words(column.positions());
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
  const Columns columns = choose_columns(form_bundles(features, usage, sample.size), sample.size,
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
  const bool has_entries = layout.total_bins > layout.column_bin_offsets.back();
  if (!has_entries && features.size() <= codes_per_offset) {
    for (const u32 feature : features) columns.push_back({feature});
  }
  return make_layout(layout.features, columns);
}

}  // namespace tanglewood::boost
