#include "graph/spatial/directions.h"

#include "graph/spatial/directions.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph::spatial {

void unit_vectors(Queue& queue, const Features& rows, double of_zero, const Features& out) {
  with_wide(queue, rows.type, [&]<class T>(T) {
    launch<UnitVectors<T>>(queue, {rows.rows, rows.width, T(of_zero)}, rows.span<const T>(),
                           out.span<T>());
  });
}

}  // namespace tanglewood::graph::spatial
