// Folds of rows, in groups of which one is empty and one is split into several tasks.
#include <limits>

#include "conformance/table.h"
#include "graph/ops/fold/fold.h"
#include "kernel/random.kernel.h"

namespace tanglewood::graph {
namespace {

constexpr u32 num_rows = 1500, num_groups = 40, width = 3;

template <class T>
struct Expected {
  std::vector<T> values;
  std::vector<u32> arg_edges = std::vector<u32>(values.size(), no_id);
};

template <class T>
Expected<T> reference(Fold fold, const std::vector<u32>& groups, const std::vector<T>& x) {
  using Limits = std::numeric_limits<T>;
  const T most = Limits::has_infinity ? Limits::infinity() : Limits::max();
  const T least = Limits::has_infinity ? -most : Limits::min();
  const T start = std::array{T(0), T(1), least, most}[u32(fold)];
  Expected<T> expected{std::vector<T>(std::size_t{num_groups} * width, start)};
  for (u32 at = 0; at < x.size(); ++at) {
    const u32 to = groups[at / width] * width + at % width;
    T& value = expected.values[to];
    if (fold == Fold::sum) value += x[at];
    if (fold == Fold::mul) value *= x[at];
    if ((fold == Fold::max && x[at] > value) || (fold == Fold::min && x[at] < value)) {
      value = x[at];
      expected.arg_edges[to] = at / width;
    }
  }
  return expected;
}

template <class T>
void check(Queue& queue, Scalar type) {
  std::vector<u32> groups(num_rows);
  for (u32 i = 0; i < num_rows; ++i) {
    groups[i] = i % 8 != 0 ? 7 : 1 + random_below(random_bits(1, i), num_groups - 1);
  }
  const Relation relation(num_rows, num_groups, iota(queue, num_rows), queue.upload(groups));
  // Few enough are above 1 in size that every sum and product is exact.
  std::vector<T> x(std::size_t{num_rows} * width);
  for (u32 i = 0; i < x.size(); ++i) {
    const T size = random_below(random_bits(2, i), 50) == 0 ? 2 : 1;
    x[i] = (random_bits(3, i) & 1) != 0 ? size : -size;
  }
  if (std::numeric_limits<T>::has_quiet_NaN) x[width] = std::numeric_limits<T>::quiet_NaN();
  const auto given = queue.upload(x);
  const auto out = queue.allocate<T>(std::size_t{num_groups} * width);
  const auto arg_edges = queue.allocate<u32>(out.size());
  for (const Fold fold : {Fold::sum, Fold::mul, Fold::max, Fold::min}) {
    fold_edges(queue, relation, fold, {{given.buffer(), type}, num_rows, width},
               {{out.buffer(), type}, num_groups, width}, arg_edges);
    const Expected<T> expected = reference(fold, groups, x);
    expect_equal("values", queue.download(out), expected.values);
    expect_equal("edges", queue.download(arg_edges), expected.arg_edges);
  }
}

const Conformance folds("graph/fold", [](Queue& queue) {
  check<i64>(queue, Scalar::int64);
  check<f32>(queue, Scalar::float32);
  if (queue.capabilities().has_f64) check<f64>(queue, Scalar::float64);
});

}  // namespace
}  // namespace tanglewood::graph
