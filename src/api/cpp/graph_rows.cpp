#include "tanglewood/graph_rows.h"

#include <algorithm>

#include "api/cpp/graph_addresses.h"
#include "api/cpp/graph_call.h"
#include "graph/ops/sddmm/sddmm_elementwise.h"
#include "runtime/backend.h"

namespace tanglewood {
namespace {

using detail::Call;
using detail::GraphAccess;
using detail::matrix_of;
using detail::RowsState;
using detail::run_call;
using graph::Features;
using graph::GraphError;

bool is_aligned(const void* data, std::size_t bytes) {
  return reinterpret_cast<std::uintptr_t>(data) % bytes == 0;
}

void expect_columns(std::size_t width) {
  if (width == 0) fail<GraphError>("rows need at least one column");
}

std::unique_ptr<Queue> open(std::string_view device, const StreamOptions& options) {
  QueueOptions own{.thread_pool = ThreadPool(options.threads), .native = options.native};
  if (options.allocator) {
    own.allocator = [allocate = options.allocator](std::size_t bytes) {
      Allocation memory = allocate(bytes);
      if (!memory) fail<OutOfMemory>("the stream's allocator gave no memory for ", bytes, " bytes");
      if (!is_aligned(memory.get(), 64)) fail("the stream's allocator must align to 64 bytes");
      return memory;
    };
  }
  std::unique_ptr<Queue> queue = open_queue(device, std::move(own));
  if (options.native && queue->capabilities().runs_cpu_loops) {
    fail("the CPU has no native stream: it finishes each call before it returns");
  }
  if (options.allocator) detail::expect_addresses(*queue, "an allocator");
  return queue;
}

DeviceRows view_of(const detail::SharedStream& stream, void* data, std::size_t rows,
                   std::size_t width, DataType type, bool writable) {
  return run_call("view", stream, [&](const Call& call) {
    detail::expect_addresses(call.queue(), "your own memory");
    expect_columns(width);
    const Scalar scalar = detail::scalar_of(type);
    const std::size_t bytes = graph::matrix_bytes(scalar, rows, width);
    if (data == nullptr && bytes != 0) fail<GraphError>("the address is null");
    // Kernels load features 16 bytes at a time.
    const std::size_t alignment = scalar <= Scalar::float64 ? 16 : bytes_of(scalar);
    if (!is_aligned(data, alignment)) {
      fail<GraphError>(name_of(scalar), " must be aligned to ", alignment, " bytes, and ", data,
                       " is not");
    }
    detail::expect_reachable(call.queue(), data, bytes);
    const Features matrix{{{data, 0, bytes}, scalar}, rows, u32(width)};
    return GraphAccess::make<DeviceRows>(RowsState{stream, {matrix, nullptr}, writable});
  });
}

/// Calls `body(T{})`. Unlike `with_element`, it works on the host whatever the device computes in.
template <class Body>
auto with_host_element(Scalar type, const Body& body) {
  if (type == Scalar::float16) return body(graph::Float16{});
  if (type == Scalar::bfloat16) return body(graph::BFloat16{});
  if (type == Scalar::float32) return body(f32{});
  if (type != Scalar::float64) fail<GraphError>("expected floating point, not ", name_of(type));
  return body(f64{});
}

template <class Host>
std::vector<Host> download_as(Queue& queue, const Features& matrix) {
  return with_host_element(matrix.type, [&]<class T>(T) {
    std::vector<T> stored = queue.download(matrix.span<T>());
    if constexpr (std::is_same_v<T, Host>) {
      return stored;
    } else {
      std::vector<Host> values(stored.size());
      std::ranges::transform(stored, values.begin(), [](T x) { return Host(graph::widen(x)); });
      return values;
    }
  });
}

}  // namespace

DeviceRows::DeviceRows(std::shared_ptr<const RowsState> state) : state_(std::move(state)) {}
std::size_t DeviceRows::rows() const { return state_->matrix.rows; }
std::size_t DeviceRows::width() const { return state_->matrix.width; }
DataType DeviceRows::type() const { return DataType(state_->matrix.type); }

DeviceRows DeviceRows::first(std::size_t count) const {
  if (count > rows()) fail("first: asked for ", count, " rows, but there are ", rows());
  RowsState part = *state_;
  part.matrix.rows = count;
  part.matrix.buffer.bytes = count * width() * bytes_of(part.matrix.type);
  return GraphAccess::make<DeviceRows>(std::move(part));
}

const void* DeviceRows::data() const {
  detail::expect_addresses(*state_->stream->queue, "`data`");
  const Buffer buffer = state_->matrix.buffer;
  return static_cast<const std::byte*>(buffer.handle) + buffer.offset;
}

DeviceStream::DeviceStream(std::string_view device, const StreamOptions& options)
    : state_(std::make_shared<detail::StreamState>(detail::StreamState{open(device, options)})) {}

DeviceStream::DeviceStream(detail::SharedStream state) : state_(std::move(state)) {}

std::string DeviceStream::device() const { return detail::device_name(*state_->queue); }

bool DeviceStream::supports(DataType type) const {
  return detail::scalar_of(type) != Scalar::float64 || state_->queue->capabilities().has_f64;
}

void DeviceStream::wait() const { state_->queue->wait(); }

DeviceRows DeviceStream::allocate(std::size_t rows, std::size_t width, DataType type) const {
  return run_call("allocate", state_, [&](const Call& call) {
    expect_columns(width);
    return call.output({}, detail::scalar_of(type), rows, width);
  });
}

DeviceRows DeviceStream::view(void* data, std::size_t rows, std::size_t width,
                              DataType type) const {
  return view_of(state_, data, rows, width, type, /*writable=*/true);
}

DeviceRows DeviceStream::view(const void* data, std::size_t rows, std::size_t width,
                              DataType type) const {
  return view_of(state_, const_cast<void*>(data), rows, width, type, /*writable=*/false);
}

DeviceRows DeviceStream::upload(std::span<const float> values, std::size_t width,
                                DataType type) const {
  if (type == DataType::float32) return upload_bytes(std::as_bytes(values), width, type);
  return run_call("upload", state_, [&](const Call& /*call*/) {
    return with_host_element(detail::scalar_of(type), [&]<class T>(T) {
      std::vector<T> rounded(values.size());
      std::ranges::transform(values, rounded.begin(), [](float x) { return graph::narrow<T>(x); });
      return upload_bytes(std::as_bytes(std::span(rounded)), width, type);
    });
  });
}

DeviceRows DeviceStream::upload(std::span<const double> values, std::size_t width) const {
  return upload_bytes(std::as_bytes(values), width, DataType::float64);
}

DeviceRows DeviceStream::upload_ids(std::span<const std::int32_t> ids) const {
  return upload_bytes(std::as_bytes(ids), 1, DataType::int32);
}

DeviceRows DeviceStream::upload_ids(std::span<const std::int64_t> ids) const {
  return upload_bytes(std::as_bytes(ids), 1, DataType::int64);
}

DeviceRows DeviceStream::upload_bytes(std::span<const std::byte> bytes, std::size_t width,
                                      DataType type) const {
  return run_call("upload", state_, [&](const Call& call) {
    expect_columns(width);
    const Scalar scalar = detail::scalar_of(type);
    const std::size_t row_bytes = graph::matrix_bytes(scalar, 1, width);
    if (bytes.size() % row_bytes != 0) {
      fail<GraphError>(double(bytes.size()) / double(bytes_of(scalar)), " values of ",
                       name_of(scalar), " do not make rows of ", width, " columns");
    }
    DeviceRows rows = call.output({}, scalar, bytes.size() / row_bytes, width);
    call.queue().write(matrix_of(rows).span<std::byte>(), bytes.data());
    return rows;
  });
}

std::vector<float> DeviceStream::download(const DeviceRows& rows) const {
  return run_call("download", state_, [&](Call& call) {
    const Features& matrix = call.input(rows, "the rows");
    if (matrix.type == Scalar::float64) fail<GraphError>("float64 needs `download_doubles`");
    return download_as<float>(call.queue(), matrix);
  });
}

std::vector<double> DeviceStream::download_doubles(const DeviceRows& rows) const {
  return run_call("download_doubles", state_, [&](Call& call) {
    return download_as<double>(call.queue(), call.input(rows, "the rows"));
  });
}

std::vector<std::int64_t> DeviceStream::download_ids(const DeviceRows& rows) const {
  return run_call("download_ids", state_, [&](Call& call) {
    const Features& ids = call.input(rows, "the ids");
    if (ids.type == Scalar::int64) return call.queue().download(ids.span<std::int64_t>());
    if (ids.type != Scalar::int32) {
      fail<GraphError>("ids are int32 or int64, not ", name_of(ids.type));
    }
    const std::vector<i32> narrow = call.queue().download(ids.span<i32>());
    return std::vector<std::int64_t>(narrow.begin(), narrow.end());
  });
}

std::vector<std::byte> DeviceStream::download_bytes(const DeviceRows& rows) const {
  return run_call("download_bytes", state_, [&](Call& call) {
    return call.queue().download(call.input(rows, "the rows").span<std::byte>());
  });
}

DeviceRows DeviceStream::index_select(const DeviceRows& table, const DeviceRows& ids,
                                      const OptionalRows& out) const {
  return run_call("index_select", state_, [&](Call& call) {
    const bool of_ids = table.type() == DataType::int32 && table.width() == 1;
    const Features& from = of_ids ? call.input(table, "the table")
                                  : call.features(table, "a table that is not a column of int32");
    const u32 count = graph::checked_count(i64(from.rows), "rows");
    const Array<u32> indices = call.ids(ids, count, "row id").ids;
    DeviceRows result = call.output(out, from.type, indices.size(), from.width);
    if (of_ids) {
      graph::gather(call.queue(), from.span<const u32>(), indices, matrix_of(result).span<u32>());
    } else {
      // Copying each edge's source is an SDDMM, which needs no index of the edges.
      graph::sddmm_elementwise(call.queue(), {count, count, indices, indices}, graph::Binary::copy,
                               {from, graph::Target::src}, {}, matrix_of(result));
    }
    return result;
  });
}

}  // namespace tanglewood
