#include "graph/ops/cast.h"

#include "graph/ops/cast.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

OwnedFeatures upcast(Queue& queue, const Features& x) {
  expect_floating(queue, x.type);
  if (x.type == wide_type(x.type)) return {x, nullptr};
  OwnedFeatures wide = allocate_features(queue, Scalar::float32, x.rows, x.width);
  launch<Upcast>(queue, {x.size(), x.type == Scalar::bfloat16}, x.span<const u16>(),
                 wide.span<f32>());
  return wide;
}

void downcast(Queue& queue, const Features& x, const Features& out) {
  expect_shape(x, Scalar::float32, out.rows, out.width, "the values to round");
  if (bytes_of(out.type) != 2) fail<GraphError>("cannot round float32 to ", name_of(out.type));
  launch<Downcast>(queue, {x.size(), out.type == Scalar::bfloat16}, x.span<const f32>(),
                   out.span<u16>());
}

}  // namespace tanglewood::graph
