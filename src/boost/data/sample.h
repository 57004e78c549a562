// The sample of rows from which bins are found.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "boost/collective.h"
#include "boost/data/matrix.h"

namespace tanglewood::boost {

struct Parameters;

/// The rows that LightGBM would sample from a whole table, and those that this worker holds.
struct RowSample {
  RowSample(u32 rows, const Shard& shard, const Parameters& parameters);

  u32 whole_rows;
  u32 size = 0;
  u32 first = 0;         // the position of the first of `own`
  std::vector<u32> own;  // ascending, and counted from the worker's first row
  Collective* collective;
};

/// One feature's sampled values that are not zero, on the host.
struct SampledColumn {
  u32 feature = 0;
  std::size_t size = 0;
  /// Their places in the sample, ascending. Finding them may cost as much as all else.
  std::function<std::span<const u32>()> positions;
  // One of these has a value for each position,
  std::span<const f32> floats{};
  std::span<const f64> doubles{};
  // or else this has how often each whole number occurs, from `least` up.
  std::span<const u32> counts{};
  i32 least = 0;
};

/// Calls `body(column, thread_index)` for each feature, on the queue's threads. Each of a
/// collective's workers sees the whole sample. A matrix on a device must be on the queue's.
void for_each_sampled_column(Queue& queue, const Matrix& matrix, const RowSample& sample,
                             const std::function<void(const SampledColumn&, unsigned)>& body);

/// Some rows and neighbouring columns of a dense chunk, as the bytes of values, [column][row].
std::vector<u8> download_cells(Queue& queue, const MatrixChunk& chunk, Span<const u32> rows,
                               u32 first_column, u32 columns);

}  // namespace tanglewood::boost
