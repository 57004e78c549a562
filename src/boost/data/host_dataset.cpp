#include "boost/data/host_dataset.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "boost/io/archive.h"
#include "boost/log.h"

namespace tanglewood::boost {

static void fields(auto& archive, FeatureBins& f) {
  archive(f.count, f.usable, f.categorical, f.missing, f.zero_bin, f.most_freq_bin, f.bounds,
          f.categories, f.min, f.max);
}

static void fields(auto& archive, HostDataset& c) {
  archive(c.rows, c.names, c.features, c.columns, c.codes, c.entry_offsets, c.entries);
  archive(c.targets.labels, c.targets.weights, c.targets.init_scores, c.targets.query_offsets);
  if (archive.version() < 2) return;
  archive(c.targets.positions, c.raw.columns, c.raw.values, c.raw.offsets, c.raw.indices);
  if (archive.version() < 3) return;
  archive(c.targets.label_columns, c.targets.lower_bounds, c.targets.upper_bounds);
}

namespace {

template <class Values>
bool is_strictly_increasing(const Values& values) {
  return std::ranges::adjacent_find(values, [](auto a, auto b) { return !(a < b); }) ==
         values.end();
}

bool is_consistent(const FeatureBins& bins) {
  if (!bins.usable) return true;
  if (bins.count < 2 || bins.missing > missing_nan ||
      std::max(bins.zero_bin, bins.most_freq_bin) >= bins.count) {
    return false;
  }
  if (bins.categorical) {
    std::vector<i32> sorted = bins.categories;
    std::ranges::sort(sorted);
    return sorted.size() == bins.count && is_strictly_increasing(sorted) && sorted[0] == -1 &&
           bins.categories[0] == -1;
  }
  return bins.bounds.size() + u32(bins.missing == missing_nan) == bins.count &&
         is_strictly_increasing(bins.bounds) && bins.bounds.back() == INFINITY;
}

void check_codes(const HostDataset& contents, const Layout& layout) {
  if (contents.codes.size() != u64{contents.rows} * layout.columns()) fail("it lacks some rows");
  for (u32 column = 0; column < layout.columns(); ++column) {
    const auto codes =
        std::span(contents.codes).subspan(u64{column} * contents.rows, contents.rows);
    if (std::ranges::max(codes) >=
        layout.column_bin_offsets[column + 1] - layout.column_bin_offsets[column]) {
      fail("column ", column, " names a bin that does not exist");
    }
  }
}

void check_entries(const HostDataset& contents, const Layout& layout) {
  const std::vector<u64>& offsets = contents.entry_offsets;
  const u32 first = layout.column_bin_offsets.back();
  if (first == layout.total_bins && offsets.empty() && contents.entries.empty()) return;
  if (offsets.size() != u64{contents.rows} + 1 || !std::ranges::is_sorted(offsets) ||
      offsets.back() != contents.entries.size()) {
    fail("its sparse rows do not add up");
  }
  for (u32 row = 0; row < contents.rows; ++row) {
    const auto bins =
        std::span(contents.entries).subspan(offsets[row], offsets[row + 1] - offsets[row]);
    if (!bins.empty() &&
        !(is_strictly_increasing(bins) && bins[0] >= first && bins.back() < layout.total_bins)) {
      fail("row ", row, " names a bin that does not exist");
    }
  }
}

}  // namespace

HostDataset HostDataset::from_bytes(std::string_view bytes, u32 version) {
  return deserialize<HostDataset>(bytes, version);
}

u32 HostDataset::version() const {
  const bool has_bounds = !targets.lower_bounds.empty() || !targets.upper_bounds.empty();
  if (targets.label_columns != 1 || has_bounds) return 3;
  return targets.positions.empty() && !raw.are_kept() ? 1 : 2;
}

std::string HostDataset::to_bytes() && {
  const u32 own = version();
  return serialize(std::move(*this), own);
}

Layout HostDataset::checked_layout() const {
  if (rows == 0 || rows > Matrix::max_rows ||
      targets.labels.size() != u64{rows} * targets.label_columns) {
    fail("it has ", targets.labels.size(), " labels for ", rows, " rows");
  }
  for (const FeatureBins& bins : features) {
    if (!is_consistent(bins)) fail("the bins of feature ", &bins - features.data(), " are wrong");
  }
  Layout layout = make_layout(features, columns);
  check_codes(*this, layout);
  check_entries(*this, layout);
  if (raw.are_kept() || raw.bytes() > 0) raw.check(rows, features.size());
  return layout;
}

void HostDataset::append_features(const HostDataset& other) {
  if (other.rows != rows) {
    fail("Cannot add features from other Dataset with a different number of rows: ", other.rows,
         " against ", rows);
  }
  const Layout own = checked_layout();
  const Layout theirs = other.checked_layout();
  if (raw.are_kept()) {
    if (!other.raw.are_kept()) fail("Cannot add features from a Dataset without linear_tree=true");
    raw.append_columns(other.raw);
  }

  std::unordered_set<std::string> taken(names.begin(), names.end());
  for (const std::string& wanted : other.names) {
    std::string name = wanted;
    for (int copy = 2; !taken.insert(name).second; ++copy) name = concat('D', copy, '_', wanted);
    if (name != wanted) warn("The feature name ", wanted, " is taken, and becomes ", name);
    names.push_back(name);
  }
  for (std::vector<u32> column : other.columns) {
    for (u32& feature : column) feature += features.size();
    columns.push_back(std::move(column));
  }
  features.insert(features.end(), other.features.begin(), other.features.end());
  codes.insert(codes.end(), other.codes.begin(), other.codes.end());
  if (entry_offsets.empty() && other.entry_offsets.empty()) return;

  // The global bins are now those of our columns, their columns, our entries and their entries.
  std::vector<u64> joint_offsets{0};
  std::vector<u32> joint;
  const auto append_row = [&](const HostDataset& from, u32 row, u32 shift) {
    if (from.entry_offsets.empty()) return;
    for (u64 i = from.entry_offsets[row]; i < from.entry_offsets[row + 1]; ++i) {
      joint.push_back(from.entries[i] + shift);
    }
  };
  for (u32 row = 0; row < rows; ++row) {
    append_row(*this, row, theirs.column_bin_offsets.back());
    append_row(other, row, own.total_bins);
    joint_offsets.push_back(joint.size());
  }
  entry_offsets = std::move(joint_offsets);
  entries = std::move(joint);
}

}  // namespace tanglewood::boost
