// Rows are binned in parts, and the parts are joined at the end. A part may break up a bundle, so
// each is binned by the layout of the one before, and the last layout suits them all.
#include "tanglewood/boost/dataset_builder.h"

#include <algorithm>
#include <numeric>

#include "api/cpp/boost/impl.h"
#include "boost/data/stored_bins.h"

namespace tanglewood::gbdt {
namespace {

using boost::HostDataset;
using boost::Layout;

/// A part costs time in proportion to the number of bins, so smaller batches wait for others.
constexpr std::size_t min_part_values = 1 << 20;

struct Part {
  HostDataset table;      // without its features' bins and names
  std::vector<u32> rows;  // the place of each in the whole
};

/// A copy of small batches, as CSR.
struct Waiting {
  std::vector<double> values;
  std::vector<i64> offsets{0};
  std::vector<u32> indices;
  std::vector<u32> rows;

  void add(const boost::MatrixChunk& batch, u32 first_row) {
    const boost::MatrixShape& shape = batch.shape;
    const u32* stored = boost::host_address(batch.values);
    for (u32 row = 0; row < shape.rows; ++row) {
      if (shape.is_sparse != 0) {
        const i64* ends = boost::host_address(batch.offsets) + row;
        for (i64 i = shape.origin + ends[0]; i < shape.origin + ends[1]; ++i) {
          keep(boost::host_address(batch.indices)[i], boost::stored_value(shape, stored, i));
        }
      } else {
        for (u32 j = 0; j < shape.columns; ++j) keep(j, boost::dense_value(shape, stored, row, j));
      }
      offsets.push_back(std::ssize(values));
      rows.push_back(first_row + row);
    }
  }

  void keep(u32 column, Real x) {
    if (x.value == 0) return;
    indices.push_back(column);
    values.push_back(x.value);
  }
};

/// Fills in the codes and the entries of `whole`.
void join(const std::vector<Part>& parts, HostDataset& whole) {
  const Layout layout = boost::make_layout(whole.features, whole.columns);
  const auto for_each_bin = [&](const auto& body) {
    std::vector<Layout::UsedFeature> places(whole.features.size());
    for (const Layout::UsedFeature& used : layout.used_features) places[used.feature] = used;
    for (const Part& part : parts) {
      boost::for_each_stored_bin(part.table, whole.features, [&](u32 row, u32 feature, u32 bin) {
        body(part.rows[row], places[feature].column, places[feature].bin_offset + bin);
      });
    }
  };

  whole.codes.reserve(u64{whole.rows} * layout.columns());
  for (const std::vector<u32>& column : whole.columns) {
    const u32 usual = column.size() == 1 ? whole.features[column.front()].most_freq_bin : 0;
    whole.codes.insert(whole.codes.end(), whole.rows, u8(usual));
  }
  std::vector<u64>& offsets = whole.entry_offsets;
  if (layout.total_bins > layout.column_bin_offsets.back()) offsets.resize(u64{whole.rows} + 1);
  for_each_bin([&](u32 row, u32 column, u32 global_bin) {
    if (column == Layout::no_column) return void(++offsets[row + 1]);
    whole.codes[u64{column} * whole.rows + row] =
        u8(global_bin - layout.column_bin_offsets[column]);
  });
  if (offsets.empty()) return;

  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  whole.entries.resize(offsets.back());
  std::vector<u64> next = offsets;
  for_each_bin([&](u32 row, u32 column, u32 global_bin) {
    if (column == Layout::no_column) whole.entries[next[row]++] = global_bin;
  });
  for (u32 row = 0; row < whole.rows; ++row) {
    std::sort(whole.entries.data() + offsets[row], whole.entries.data() + offsets[row + 1]);
  }
}

boost::RawValues joined_raw_values(const std::vector<Part>& parts, u32 rows) {
  boost::RawValues as_added;
  std::vector<u32> places(rows);
  for (u32 place = 0; const Part& part : parts) {
    as_added.append(ThreadPool(1), part.table.raw.chunk());
    for (const u32 row : part.rows) places[row] = place++;
  }
  as_added.compact();
  return as_added.take(places);
}

}  // namespace

struct DatasetBuilder::Impl {
  Dataset latest;  // has the layout for the next part
  Parameters parameters;
  std::vector<bool> is_added;
  std::size_t missing;
  std::vector<Part> parts{};
  Waiting waiting{};

  void bin(const Matrix& batch, const std::vector<u32>& rows) {
    latest = latest.create_valid(batch, parameters);
    Part part{latest.impl_->engine.to_host(), rows};
    part.table.names = std::vector<std::string>();
    part.table.features = std::vector<boost::FeatureBins>();
    part.table.targets = {};
    parts.push_back(std::move(part));
  }

  void bin_waiting() {
    if (waiting.rows.empty()) return;
    bin(Matrix::csr(std::span<const double>(waiting.values),
                    view_as<std::int64_t, i64>(waiting.offsets),
                    view_as<std::int32_t, u32>(waiting.indices), latest.features()),
        waiting.rows);
    waiting = {};
  }
};

DatasetBuilder::DatasetBuilder(const Dataset& reference, std::size_t rows,
                               const Parameters& parameters) {
  constexpr std::size_t most = boost::Matrix::max_rows;
  if (rows == 0 || rows > most) fail("data has ", rows, " rows; it needs 1 to ", most);
  if (reference.impl_->engine.targets().shard.collective) {
    fail("rows cannot be pushed to a data set that workers share");
  }
  impl_ = std::make_unique<Impl>(Impl{reference, parameters, std::vector<bool>(rows), rows});
}

DatasetBuilder::DatasetBuilder(DatasetBuilder&&) noexcept = default;
DatasetBuilder& DatasetBuilder::operator=(DatasetBuilder&&) noexcept = default;
DatasetBuilder::~DatasetBuilder() = default;

void DatasetBuilder::add(const Matrix& batch, std::size_t first_row) {
  const boost::Matrix& view = batch.impl_->view;
  const std::size_t all = impl_->is_added.size();
  if (!view.device().empty()) fail("batches must be on the host, but one is on ", view.device());
  if (const std::size_t columns = impl_->latest.features(); batch.columns() != columns) {
    fail("data has ", batch.columns(), " columns, but its reference has ", columns);
  }
  if (first_row > all || batch.rows() > all - first_row) {
    fail(batch.rows(), " rows from row ", first_row, " do not fit in a data set of ", all);
  }
  const auto first = impl_->is_added.begin() + std::ptrdiff_t(first_row);
  const auto end = first + std::ptrdiff_t(batch.rows());
  if (const auto again = std::find(first, end, true); again != end) {
    fail("row ", again - impl_->is_added.begin(), " has been added already");
  }

  const u64 values = view.is_sparse() ? view.whole().indices.size() : batch.rows() * view.columns();
  if (values >= min_part_values && batch.rows() > 0) {
    std::vector<u32> rows(batch.rows());
    std::iota(rows.begin(), rows.end(), u32(first_row));
    impl_->bin(batch, rows);
  } else {
    if (impl_->waiting.values.size() >= min_part_values) impl_->bin_waiting();
    impl_->waiting.add(view.whole(), u32(first_row));
  }
  std::fill(first, end, true);
  impl_->missing -= batch.rows();
}

std::size_t DatasetBuilder::missing_rows() const { return impl_->missing; }

Dataset DatasetBuilder::finish() {
  const std::vector<bool>& is_added = impl_->is_added;
  if (impl_->missing > 0) {
    fail(impl_->missing, " of ", is_added.size(), " rows have not been added, the first being row ",
         std::find(is_added.begin(), is_added.end(), false) - is_added.begin());
  }
  impl_->bin_waiting();
  const Dataset::Impl& latest = *impl_->latest.impl_;
  HostDataset whole;
  whole.rows = u32(is_added.size());
  whole.names = latest.engine.feature_names();
  whole.features = latest.engine.features();
  whole.columns = boost::columns_of(latest.engine.layout());
  whole.targets.labels.resize(whole.rows);
  join(impl_->parts, whole);
  if (latest.engine.raw_values().are_kept())
    whole.raw = joined_raw_values(impl_->parts, whole.rows);
  return Dataset(std::make_shared<Dataset::Impl>(latest.binning, latest.pandas_categorical, whole));
}

}  // namespace tanglewood::gbdt
