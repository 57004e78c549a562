#include "graph/ops/features.h"

namespace tanglewood::graph {

std::size_t matrix_bytes(Scalar type, u64 rows, u64 width) {
  std::ptrdiff_t bytes = 0;
  if (width > max_count || __builtin_mul_overflow(rows, width * bytes_of(type), &bytes)) {
    fail<GraphError>(rows, " rows of ", width, " values are too many");
  }
  return std::size_t(bytes);
}

OwnedFeatures allocate_features(Queue& queue, Scalar type, u64 rows, u64 width) {
  const auto memory = queue.allocate<std::byte>(matrix_bytes(type, rows, width));
  return {{{memory.buffer(), type}, rows, u32(width)}, memory.owner()};
}

void expect_rows(const Features& features, const Relation& relation, Target target,
                 std::string_view what) {
  const bool edges = target == Target::edge;
  const End end = target == Target::src ? End::src : End::dst;
  const u32 count = edges ? relation.num_edges() : relation.num_nodes(end);
  if (features.rows == count) return;
  const char* owners = edges ? " edges" : end == End::src ? " source nodes" : " destination nodes";
  fail<GraphError>("expected a row of ", what, " for each of ", count, owners, ", but there are ",
                   features.rows, " rows");
}

void expect_shape(const Features& features, Scalar type, u64 rows, u64 width,
                  std::string_view what) {
  if (features.type != type) {
    fail<GraphError>(what, " must be ", name_of(type), ", not ", name_of(features.type));
  }
  if (features.rows != rows || features.width != width) {
    fail<GraphError>(what, " must have ", rows, " rows of ", width, " values, not ", features.rows,
                     " of ", features.width);
  }
}

void expect_floating(const Queue& queue, Scalar type) {
  if (type > Scalar::float64) {
    fail<GraphError>("messages must be float16, bfloat16, float32 or float64, not ", name_of(type));
  }
  if (type == Scalar::float64 && !queue.capabilities().has_f64) {
    fail<GraphError>(queue.device().model, " has no float64 arithmetic: use float32");
  }
}

}  // namespace tanglewood::graph
