#include "api/cpp/graph_call.h"

#include "api/cpp/graph_addresses.h"

namespace tanglewood::detail {

using graph::GraphError;

DeviceRows rows_of_ids(const SharedStream& stream, const Array<u32>& ids, u32 bound) {
  const graph::Features column{{ids.buffer(), Scalar::int32}, ids.size(), 1};
  return GraphAccess::make<DeviceRows>(RowsState{stream, {column, ids.owner()}, false, bound});
}

Scalar scalar_of(DataType type) {
  static_assert(int(DataType::float16) == int(Scalar::float16) &&
                int(DataType::bfloat16) == int(Scalar::bfloat16) &&
                int(DataType::float32) == int(Scalar::float32) &&
                int(DataType::float64) == int(Scalar::float64) &&
                int(DataType::int32) == int(Scalar::int32) &&
                int(DataType::int64) == int(Scalar::int64));
  if (type > DataType::int64) fail<GraphError>(int(type), " is not a DataType");
  return Scalar(type);
}

const RowsState& Call::on_this_stream(const DeviceRows& rows, std::string_view what) const {
  const RowsState& state = *GraphAccess::state(rows);
  if (state.stream != stream_) {
    fail<GraphError>(what, " must be on this call's stream, on ", device_name(queue()),
                     ", not another stream, on ", device_name(*state.stream->queue),
                     ". Make rows and graphs from one DeviceStream");
  }
  return state;
}

const graph::OwnedFeatures& Call::input(const DeviceRows& rows, std::string_view what) {
  const graph::OwnedFeatures& matrix = on_this_stream(rows, what).matrix;
  inputs_.push_back(matrix.buffer);
  return matrix;
}

const graph::Features& Call::features(const DeviceRows& rows, std::string_view what) {
  const graph::Features& matrix = input(rows, what);
  if (matrix.type > Scalar::float64) {
    fail<GraphError>(what, " must have a floating-point type, not ", name_of(matrix.type));
  }
  graph::expect_floating(queue(), matrix.type);
  return matrix;
}

graph::ImportedIds Call::ids(const DeviceRows& rows, u32 bound, std::string_view what) {
  const graph::OwnedFeatures& column = input(rows, concat("each ", what));
  if (column.width != 1) {
    fail<GraphError>("each ", what, " must be a row of one value, not of ", column.width);
  }
  if (const auto known = GraphAccess::state(rows)->id_bound; known && *known <= bound) {
    return {.ids = {column.owner, column.span<u32>()}, .bound = *known, .sorted = false};
  }
  return graph::import_ids(queue(), column, bound, what);
}

void Call::reads(const graph::Relation& relation) {
  inputs_.push_back(relation.ids(graph::End::src).buffer());
  inputs_.push_back(relation.ids(graph::End::dst).buffer());
}

DeviceRows Call::output(const OptionalRows& out, Scalar type, u64 rows, u64 width) const {
  if (!out) {
    return GraphAccess::make<DeviceRows>(
        RowsState{stream_, graph::allocate_features(queue(), type, rows, width)});
  }
  const RowsState& state = on_this_stream(*out, "`out`");
  if (!state.writable) fail<GraphError>("`out` is read-only");
  graph::expect_shape(state.matrix, type, rows, width, "`out`");
  for (const Buffer& buffer : inputs_) {
    if (overlap(queue(), state.matrix.buffer, buffer)) fail<GraphError>("`out` overlaps an input");
  }
  return *out;
}

}  // namespace tanglewood::detail
