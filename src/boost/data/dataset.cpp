#include "boost/data/dataset.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "boost/data/binning.h"
#include "boost/data/finite.h"
#include "boost/data/kept_rows.h"
#include "boost/data/layout.h"
#include "boost/data/positions.h"
#include "boost/data/sample.h"
#include "boost/data/subset.h"
#include "boost/device.h"
#include "boost/log.h"
#include "boost/parameters.h"
#include "boost/text.h"
#include "runtime/backend.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost {
namespace {

Shard checked_shard(const Batches& batches, std::shared_ptr<Collective> collective) {
  const u64 columns = batches.columns;
  for (const u64 theirs : all_gather_values<u64>(collective.get(), {columns})) {
    if (theirs != columns)
      fail("data has ", columns, " columns here, and ", theirs, " on another worker");
  }
  if (batches.rows > Matrix::max_rows) {
    fail("data has ", batches.rows, " rows; the limit is ", Matrix::max_rows);
  }
  Shard shard = Shard::of(std::move(collective), batches.rows);
  const u64 rows = batches.rows + shard.rows_elsewhere;
  if (rows == 0 || columns == 0 || rows > Matrix::max_rows || columns > Dataset::max_features) {
    fail("data has ", rows, " rows and ", columns, " columns; it needs 1 to ", Matrix::max_rows,
         " rows and 1 to ", Dataset::max_features, " columns");
  }
  return shard;
}

std::shared_ptr<const Layout> layout_of(Queue& queue, const Matrix& matrix, const RowSample& sample,
                                        std::span<const u32> categorical,
                                        const Parameters& parameters) {
  auto layout =
      std::make_shared<Layout>(find_layout(queue, matrix, sample, categorical, parameters));
  if (layout->used_features.empty()) {
    warn(
        "No feature can be split: each is constant, or has too few rows for min_data_in_bin and "
        "min_data_in_leaf.");
  }
  return layout;
}

std::vector<std::string> default_names(u32 columns) {
  std::vector<std::string> names;
  names.reserve(columns);
  for (u32 i = 0; i < columns; ++i) names.push_back("Column_" + std::to_string(i));
  return names;
}

Shard shard_like(const Dataset& reference, const Batches& batches) {
  if (const std::size_t columns = reference.features().size(); batches.columns != columns) {
    fail("data has ", batches.columns, " columns, but its reference has ", columns);
  }
  return checked_shard(batches, reference.targets().shard.collective);
}

/// Shares, or copies in pieces so that the host never holds a third copy.
template <class T>
Array<T> transferred(Queue& from, Queue& to, const Array<T>& array) {
  if (from.capabilities().runs_cpu_loops) {
    if (auto shared = to.share(array)) return *std::move(shared);
    return to.upload(std::span(host_address(array), array.size()));
  }
  Array<T> copy = to.allocate<T>(array.size());
  constexpr std::size_t step = (std::size_t{32} << 20) / sizeof(T);
  for (std::size_t first = 0; first < array.size(); first += step) {
    const std::size_t count = std::min(step, array.size() - first);
    to.write(copy.subspan(first, count), from.download(array.subspan(first, count)).data());
  }
  return copy;
}

/// The chosen rows of a field that is laid out as [output][row].
template <class T>
std::vector<T> gather_rows(const std::vector<T>& field, u32 whole_rows, std::span<const u32> rows) {
  std::vector<T> part(field.empty() ? 0 : field.size() / whole_rows * rows.size());
  T* to = part.data();
  for (std::size_t first = 0; first < field.size(); first += whole_rows) {
    for (const u32 row : rows) *to++ = field[first + row];
  }
  return part;
}

/// Consecutive rows from one query form one query.
std::vector<u32> gather_queries(const std::vector<u32>& offsets, std::span<const u32> rows) {
  std::vector<u32> part;
  if (offsets.empty()) return part;
  auto query_end = offsets.begin();
  for (u32 i = 0; i < rows.size(); ++i) {
    const auto end = std::ranges::upper_bound(offsets, rows[i]);
    if (std::exchange(query_end, end) != end) part.push_back(i);
  }
  part.push_back(rows.size());
  return part;
}

void check_length(const char* name, std::span<const f32> values, u32 rows) {
  if (!values.empty() && values.size() != rows) {
    fail("Length of ", name, "s differs from the length of #data: ", name, " has ", values.size(),
         " values for ", rows, " rows");
  }
}

}  // namespace

Dataset::Dataset(const Matrix& matrix, std::span<const u32> categorical,
                 const Parameters& parameters, std::shared_ptr<Collective> collective) {
  const Interruptible interruptible;
  const Batches whole = Batches::of(matrix);
  targets_.shard = checked_shard(whole, std::move(collective));
  const std::shared_ptr<Queue> queue = open_queue(parameters, matrix);
  const RowSample sample(matrix.rows(), targets_.shard, parameters);
  const auto layout = layout_of(*queue, matrix, sample, categorical, parameters);
  bin(queue, whole, matrix.whole().indices.size(), layout, parameters, sample.collective);
  if (parameters.linear_tree) keep_raw_values(*queue, whole);
  names_ = default_names(matrix.columns());
}

Dataset::Dataset(const Matrix& matrix, const Dataset& reference, const Parameters& parameters)
    : names_(reference.names_) {
  const Interruptible interruptible;
  const Batches whole = Batches::of(matrix);
  targets_.shard = shard_like(reference, whole);
  const std::shared_ptr<Queue> queue = open_queue(parameters, matrix);
  bin(queue, whole, matrix.whole().indices.size(), reference.bins_, parameters);
  if (reference.raw_.are_kept()) keep_raw_values(*queue, whole);
}

Dataset::Dataset(const Batches& batches, std::span<const u32> categorical,
                 const Parameters& parameters, std::shared_ptr<Collective> collective) {
  const Interruptible interruptible;
  targets_.shard = checked_shard(batches, std::move(collective));
  RowSample sample(batches.rows, targets_.shard, parameters);
  std::shared_ptr<Queue> queue;
  std::shared_ptr<const Layout> layout;
  u64 entries = 0;
  {
    const ThreadPool thread_pool(std::max(parameters.num_threads, 0));
    const KeptRows kept(batches, sample.own, thread_pool);
    const Matrix matrix = kept.matrix();
    const u64 width = matrix.is_sparse() ? divide_up<u64>(matrix.whole().indices.size(),
                                                          std::max(matrix.rows(), 1U))
                                         : batches.columns;
    queue = open_queue(parameters, batches.rows * width);
    if (matrix.is_sparse()) entries = batches.rows * width;
    std::iota(sample.own.begin(), sample.own.end(), 0U);
    layout = layout_of(*queue, matrix, sample, categorical, parameters);
  }
  bin(queue, batches, entries, layout, parameters, sample.collective);
  if (parameters.linear_tree) keep_raw_values(*queue, batches);
  names_ = default_names(batches.columns);
}

Dataset::Dataset(const Batches& batches, const Dataset& reference, const Parameters& parameters)
    : names_(reference.names_) {
  const Interruptible interruptible;
  targets_.shard = shard_like(reference, batches);
  const u64 width = divide_up<u64>(reference.cells_, std::max(reference.rows_, 1U));
  const std::shared_ptr<Queue> queue = open_queue(parameters, batches.rows * width);
  const u64 entries = batches.rows * (width - std::min<u64>(width, reference.bins_->columns()));
  bin(queue, batches, entries, reference.bins_, parameters);
  if (reference.raw_.are_kept()) keep_raw_values(*queue, batches);
}

/// On the queue's device, unless the table would be too large for it. `entries` is a guess.
void Dataset::bin(const std::shared_ptr<Queue>& queue, const Batches& batches, u64 entries,
                  const std::shared_ptr<const Layout>& layout, const Parameters& parameters,
                  Collective* collective) {
  const u64 bytes = batches.rows * layout->columns() + sizeof(u32) * entries;
  const std::shared_ptr<Queue> home = queue_for_table(queue, parameters, bytes);
  adopt_table(home, bin_rows(*home, batches, layout, collective));
}

void Dataset::keep_raw_values(const Queue& queue, const Batches& batches) {
  const std::shared_ptr<Queue> host = open_host_queue(queue);
  raw_.columns = u32(batches.columns);
  batches.for_each([&](const Matrix& batch, u32) {
    if (!batch.is_sparse() && raw_.offsets.empty())
      raw_.values.reserve(batches.rows * raw_.columns);
    batch.for_each_chunk(*host,
                         [&](const MatrixChunk& rows) { raw_.append(host->thread_pool(), rows); });
  });
  raw_.compact();
}

Dataset::Dataset(const Dataset& whole, std::span<const u32> rows)
    : names_(whole.names_),
      whole_identity_(whole.identity_),
      rows_in_whole_(rows.begin(), rows.end()) {
  u32 last = 0;
  for (const u32 row : rows) last = std::max(last, row);
  if (!rows.empty() && last >= whole.rows_) {
    fail("used_indices has ", last, ", but the data set has ", whole.rows_, " rows");
  }
  {
    const std::lock_guard lock(whole.resident_mutex_);
    const std::shared_ptr<Queue> queue = open_beside(*whole.resident_.queue);
    adopt_table(queue, take_rows(*queue, *whole.resident_.table, rows));
  }
  if (whole.raw_.are_kept()) raw_ = whole.raw_.take(rows);
  const Targets& all = whole.targets_;
  targets_ = {gather_rows(all.labels, whole.rows_, rows),
              gather_rows(all.weights, whole.rows_, rows),
              gather_rows(all.init_scores, whole.rows_, rows),
              gather_queries(all.query_offsets, rows), Shard::of(all.shard.collective, rows_)};
  targets_.label_columns = all.label_columns;
  targets_.lower_bounds = gather_rows(all.lower_bounds, whole.rows_, rows);
  targets_.upper_bounds = gather_rows(all.upper_bounds, whole.rows_, rows);
  set_positions(gather_rows(all.positions, whole.rows_, rows));
}

Dataset::Dataset(const HostDataset& contents) : raw_(contents.raw) {
  const std::shared_ptr<Queue> queue = open_queue(Parameters());
  adopt_table(queue, {std::make_shared<Layout>(contents.checked_layout()), contents.rows,
                      queue->upload(contents.codes), queue->upload(contents.entry_offsets),
                      queue->upload(contents.entries)});
  set_feature_names(contents.names);
  set_labels(contents.targets.labels, contents.targets.label_columns);
  set_lower_bounds(contents.targets.lower_bounds);
  set_upper_bounds(contents.targets.upper_bounds);
  set_weights(contents.targets.weights);
  set_init_scores(contents.targets.init_scores);
  set_positions(contents.targets.positions);
  const std::vector<u32>& offsets = contents.targets.query_offsets;
  std::vector<i64> sizes;
  for (std::size_t i = 1; i < offsets.size(); ++i)
    sizes.push_back(i64{offsets[i]} - offsets[i - 1]);
  set_query_sizes(sizes);
}

HostDataset Dataset::to_host() const {
  if (targets_.shard.collective) fail("a data set that workers share cannot be saved or widened");
  const std::lock_guard lock(resident_mutex_);
  Queue& queue = *resident_.queue;
  const BinnedTable& table = *resident_.table;
  return {rows_,
          names_,
          features(),
          columns_of(*table.layout),
          queue.download(table.codes),
          queue.download(table.entry_offsets),
          queue.download(table.entries),
          targets_,
          raw_};
}

void Dataset::adopt_table(std::shared_ptr<Queue> queue, BinnedTable table) {
  queue->wait();
  rows_ = table.rows;
  cells_ = table.codes.size() + table.entries.size();
  bins_ = table.layout;
  targets_.labels.resize(rows_);
  resident_ = {std::move(queue), std::make_shared<BinnedTable>(std::move(table))};
}

bool Dataset::has_bins_of(const Dataset& other) const {
  const auto alike = [](const FeatureBins& a, const FeatureBins& b) {
    return a.usable == b.usable && a.missing == b.missing && a.bounds == b.bounds &&
           a.categories == b.categories;
  };
  return bins_ == other.bins_ || std::ranges::equal(features(), other.features(), alike);
}

std::shared_ptr<const BinnedTable> Dataset::table(Queue& queue, u64 window_bytes) const {
  if (window_bytes == 0) {
    spare_panels_->keep({});
    return moved_to(queue);
  }
  const std::shared_ptr<Queue> host = open_host_queue(queue);
  const std::shared_ptr<const BinnedTable> own = moved_to(*host);
  return std::make_shared<BinnedTable>(BinnedTable{
      own->layout, own->rows, Array<u8>(), transferred(*host, queue, own->entry_offsets),
      transferred(*host, queue, own->entries), own->codes, window_bytes, spare_panels_});
}

std::shared_ptr<const BinnedTable> Dataset::moved_to(Queue& queue) const {
  const std::lock_guard lock(resident_mutex_);
  Queue& from = *resident_.queue;
  const Device& device = queue.device();
  if (from.device().backend != device.backend || from.device().index != device.index) {
    const std::shared_ptr<Queue> to = open_beside(queue);
    const BinnedTable& old = *resident_.table;
    auto table = std::make_shared<BinnedTable>(BinnedTable{
        old.layout, old.rows, transferred(from, *to, old.codes),
        transferred(from, *to, old.entry_offsets), transferred(from, *to, old.entries)});
    to->wait();
    resident_.table = std::move(table);
    resident_.queue = to;
  }
  return resident_.table;
}

void Dataset::set_feature_names(std::vector<std::string> names) {
  if (names.size() != features().size()) {
    fail("feature_name has ", names.size(), " names for ", features().size(), " columns");
  }
  // The model text separates names by spaces, and has no escapes.
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  const auto is_control = [](unsigned char c) { return c < ' '; };
  bool has_spaces = false;
  std::unordered_map<std::string_view, std::size_t> seen;
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::string& name = names[i];
    has_spaces = has_spaces || std::ranges::any_of(name, is_space);
    std::ranges::replace_if(name, is_space, '_');
    if (name.empty() || std::ranges::any_of(name, is_control)) {
      fail("feature ", i, " is named ", excerpt(name),
           "; a name cannot be empty or hold control characters");
    }
    if (const auto [first, is_new] = seen.emplace(name, i); !is_new) {
      fail("Feature (", name, ") appears more than one time, in columns ", first->second, " and ",
           i, has_spaces ? " (white space in a name becomes _)" : "");
    }
  }
  if (has_spaces) warn("White space in feature names is replaced by _.");
  names_ = std::move(names);
}

void Dataset::set_labels(std::span<const f32> labels, u64 columns) {
  if (columns == 1) check_length("label", labels, rows_);
  if (columns > 1 && labels.size() != columns * rows_) {
    fail("label has ", labels.size() / columns, " rows of ", columns, " columns, but data has ",
         rows_, " rows");
  }
  if (columns == 0 || columns > max_label_columns) {
    fail("label has ", columns, " columns; it needs 1 to ", max_label_columns);
  }
  targets_.labels.assign(labels.begin(), labels.end());
  targets_.labels.resize(columns * rows_);
  targets_.label_columns = u32(columns);
  ++revision_;
}

void Dataset::set_lower_bounds(std::span<const f32> bounds) {
  check_length("label_lower_bound", bounds, rows_);
  targets_.lower_bounds.assign(bounds.begin(), bounds.end());
  ++revision_;
}

void Dataset::set_upper_bounds(std::span<const f32> bounds) {
  check_length("label_upper_bound", bounds, rows_);
  targets_.upper_bounds.assign(bounds.begin(), bounds.end());
  ++revision_;
}

void Dataset::set_weights(std::span<const f32> weights) {
  check_length("weight", weights, rows_);
  check_finite(ThreadPool(1), "weight", weights, rows_);
  if (!weights.empty()) {
    const auto [least, most] = std::ranges::minmax_element(weights);
    if (*most <= 0 && !targets_.shard.collective)
      fail("weight must be above 0 in some row, but is at most ", *most);
    if (*least < 0) warn("weight is negative in row ", least - weights.begin(), ": ", *least);
  }
  targets_.weights.assign(weights.begin(), weights.end());
  ++revision_;
}

void Dataset::set_init_scores(std::span<const double> scores) {
  if (rows_ == 0 ? !scores.empty() : scores.size() % rows_ != 0) {
    fail("Initial score size doesn't match data size: init_score has ", scores.size(),
         " values for ", rows_, " rows");
  }
  check_finite(ThreadPool(1), "init_score", scores, rows_);
  targets_.init_scores.assign(scores.begin(), scores.end());
  ++revision_;
}

void Dataset::set_positions(std::span<const i32> positions) {
  if (!positions.empty() && positions.size() != rows_) {
    fail("Positions size (", positions.size(), ") doesn't match data size (", rows_, ")");
  }
  targets_.positions = targets_.shard.collective ? std::vector(positions.begin(), positions.end())
                                                 : PositionNumbers().of(positions);
  ++revision_;
}

void Dataset::set_query_sizes(std::span<const i64> sizes) {
  std::vector<u32> offsets(sizes.empty() ? 0 : 1);
  u64 total = 0;
  for (const i64 size : sizes) {
    if (size < 0 || size > i64{Matrix::max_rows}) {
      fail("group gives query ", offsets.size() - 1, " a size of ", size);
    }
    offsets.push_back(total += size);
  }
  if (!sizes.empty() && total != rows_) {
    fail("Sum of query counts (", total, ") differs from the length of #data (", rows_,
         "); group must hold the size of each query");
  }
  targets_.query_offsets = std::move(offsets);
  ++revision_;
}

}  // namespace tanglewood::boost
