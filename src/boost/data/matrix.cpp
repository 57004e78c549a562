#include "boost/data/matrix.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "boost/data/scratch.h"
#include "runtime/backend.h"

namespace tanglewood::boost {
namespace {

using Body = std::function<void(const MatrixChunk&)>;

/// Large enough to hide the cost of a copy and a launch, and small beside a device's memory.
constexpr std::size_t chunk_bytes = std::size_t{32} << 20;

void check_size(u64 rows, u64 columns) {
  if (rows > Matrix::max_rows) fail("data has ", rows, " rows; the limit is ", Matrix::max_rows);
  if (columns > Matrix::max_columns) {
    fail("data has ", columns, " columns; the limit is ", Matrix::max_columns);
  }
}

template <class T>
Span<const T> span_at(const void* address, std::size_t count) {
  return Span<const T>({const_cast<void*>(address), 0, count * sizeof(T)});
}

/// Copies the rows of `part` from `whole`, in the order that its strides give.
template <class Word>
void pack(const ThreadPool& thread_pool, const MatrixChunk& whole, const MatrixChunk& part,
          Word* to) {
  const MatrixShape& from = whole.shape;
  const Word* first =
      host_address(whole.values.as<Word>()) + from.origin + part.first_row * from.row_stride;
  const bool by_row = part.shape.column_stride == 1;
  const i64 length = by_row ? part.shape.columns : part.shape.rows;
  const i64 line_stride = by_row ? from.row_stride : from.column_stride;
  const i64 step = by_row ? from.column_stride : from.row_stride;
  thread_pool.ranges(by_row ? part.shape.rows : part.shape.columns, 65536 / length + 1,
                     [&](i64 begin, i64 end) {
                       for (i64 line = begin; line < end; ++line) {
                         const Word* source = first + line * line_stride;
                         if (step == 1) {
                           std::copy_n(source, length, to + line * length);
                         } else {
                           for (i64 i = 0; i < length; ++i)
                             to[line * length + i] = source[i * step];
                         }
                       }
                     });
}

void upload_dense(Queue& queue, const MatrixChunk& whole, const Body& body) {
  const MatrixShape& shape = whole.shape;
  const std::size_t size = value_bytes(shape.type);
  const std::size_t row_bytes = shape.columns * size;
  const u32 step =
      std::clamp<std::size_t>(chunk_bytes / std::max<std::size_t>(row_bytes, 1), 1, shape.rows);
  const bool contiguous = shape.column_stride == 1 && shape.row_stride == shape.columns;
  const bool by_row = std::abs(shape.column_stride) <= std::abs(shape.row_stride);
  const Array<u8> values = queue.allocate<u8>(step * row_bytes);
  Scratch<u64> packed(contiguous ? 0 : divide_up<std::size_t>(values.size(), 8));
  for (u32 first = 0; first < shape.rows; first += step) {
    MatrixChunk part{first, shape};
    part.shape.rows = std::min(step, shape.rows - first);
    part.shape.origin = 0;
    part.shape.row_stride = by_row || contiguous ? shape.columns : 1;
    part.shape.column_stride = by_row || contiguous ? 1 : part.shape.rows;
    const Span<u8> filled = values.subspan(0, part.shape.rows * row_bytes);
    const u8* from = reinterpret_cast<const u8*>(packed.data());
    if (contiguous || filled.empty()) {
      from = host_address(whole.values.as<u8>()) + shape.origin * size + first * row_bytes;
    } else {
      with_value_type(shape.type, [&]<class T>(T) {
        pack(queue.thread_pool(), whole, part, reinterpret_cast<T*>(packed.data()));
      });
    }
    queue.write(filled, from);
    part.values = filled.as<u32>();
    body(part);
  }
}

void upload_sparse(Queue& queue, const MatrixChunk& whole, const Body& body) {
  const std::size_t words = value_bytes(whole.shape.type) / 4;
  const std::span offsets(host_address(whole.offsets), whole.offsets.size());
  const auto most = i64(chunk_bytes / 4 / (words + 1));
  for (u32 first = 0; first < whole.shape.rows;) {
    const auto past = std::ranges::upper_bound(offsets, offsets[first] + most) - offsets.begin();
    const u32 end = std::max(u32(past - 1), first + 1);
    const std::size_t count = offsets[end] - offsets[first];
    const auto values =
        queue.upload(std::span(host_address(whole.values) + offsets[first] * words, count * words));
    const auto indices =
        queue.upload(std::span(host_address(whole.indices) + offsets[first], count));
    const auto starts = queue.upload(offsets.subspan(first, end - first + 1));
    MatrixChunk part{first, whole.shape, values, starts, indices};
    part.shape.rows = end - first;
    part.shape.origin = -offsets[first];
    body(part);
    first = end;
  }
}

/// Runs `body` on the host's own memory, if the device can read that.
bool run_in_place(Queue& queue, const MatrixChunk& whole, const Body& body) {
  const MatrixShape& shape = whole.shape;
  // A narrow strided view of a large array would hold all of it in memory.
  const u64 bytes = u64{shape.rows} * shape.columns * value_bytes(shape.type);
  if (shape.is_sparse == 0 && whole.values.buffer().bytes / 4 > bytes) return false;
  const auto values = queue.share(Array(nullptr, whole.values));
  if (!values) return false;
  const auto reachable = [&]<class T>(Span<const T> span) {
    if (const auto shared = queue.share(Array(nullptr, span))) return *shared;
    const Array<T> copy = queue.upload(std::span(host_address(span), span.size()));
    return Array<const T>(copy.owner(), copy);
  };
  // The matrix is valid only for this call.
  try {
    body({0, shape, *values, reachable(whole.offsets), reachable(whole.indices)});
  } catch (...) {
    queue.wait();
    throw;
  }
  queue.wait();
  return true;
}

}  // namespace

Matrix Matrix::dense(Values values, u64 rows, u64 columns, i64 row_stride, i64 column_stride,
                     std::string device) {
  check_size(rows, columns);
  Matrix matrix;
  matrix.device_ = std::move(device);
  MatrixShape& shape = matrix.whole_.shape;
  shape = {0, row_stride, column_stride, u32(rows), u32(columns), values.type, 0};
  if (rows == 0 || columns == 0) return matrix;
  const i64 down = i64(rows - 1) * row_stride;
  const i64 across = i64(columns - 1) * column_stride;
  shape.origin = -std::min<i64>(down, 0) - std::min<i64>(across, 0);
  const std::size_t size = value_bytes(values.type);
  const u8* lowest = static_cast<const u8*>(values.address) - shape.origin * size;
  // A buffer starts at a whole word.
  const std::size_t lead = size < 4 ? reinterpret_cast<std::uintptr_t>(lowest) % 4 / size : 0;
  shape.origin += i64(lead);
  const std::size_t count = lead + std::abs(down) + std::abs(across) + 1;
  matrix.whole_.values = span_at<u8>(lowest - lead * size, count * size).as<u32>();
  return matrix;
}

Matrix Matrix::sparse(Values values, std::span<const i64> offsets, std::span<const u32> indices,
                      u64 columns) {
  if (offsets.empty()) fail("a sparse matrix needs one more offset than it has rows");
  const u64 rows = offsets.size() - 1;
  check_size(rows, columns);
  if (offsets.front() < 0 || offsets.back() > std::ssize(indices) ||
      !std::ranges::is_sorted(offsets)) {
    fail("the row offsets of a sparse matrix must rise from 0 to at most ", indices.size());
  }
  for (u64 row = 0; row < rows; ++row) {
    for (i64 i = offsets[row]; i < offsets[row + 1]; ++i) {
      if (indices[i] >= columns || (i > offsets[row] && indices[i] <= indices[i - 1])) {
        fail("row ", row, " of a sparse matrix has column index ", i32(indices[i]),
             "; indices must rise within a row and lie below ", columns);
      }
    }
  }
  Matrix matrix;
  const MatrixShape shape{0, 0, 0, u32(rows), u32(columns), values.type, 1};
  matrix.whole_ = {
      0, shape, span_at<u32>(values.address, indices.size() * value_bytes(values.type) / 4),
      span_at<i64>(offsets.data(), offsets.size()), span_at<u32>(indices.data(), indices.size())};
  return matrix;
}

void Matrix::for_each_chunk(Queue& queue, const Body& body) const {
  if (rows() == 0) return;
  if (device_.empty()) {
    if (queue.capabilities().runs_cpu_loops) return body(whole_);
    if (run_in_place(queue, whole_, body)) return;
    return is_sparse() ? upload_sparse(queue, whole_, body) : upload_dense(queue, whole_, body);
  }
  if (device_ == concat(queue.device().backend, ":", queue.device().index)) return body(whole_);
  const std::vector<u8> values = open_queue(device_)->download(whole_.values.as<u8>());
  Matrix on_host;
  on_host.whole_ = whole_;
  on_host.whole_.values = span_at<u8>(values.data(), values.size()).as<u32>();
  on_host.for_each_chunk(queue, body);
}

}  // namespace tanglewood::boost
