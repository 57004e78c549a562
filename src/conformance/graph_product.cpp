// Products of sparse matrices, and gathers through a cache.
#include <map>
#include <numeric>

#include "conformance/table.h"
#include "graph/ops/cached_rows.h"
#include "graph/ops/product/product.h"
#include "kernel/fill.h"
#include "kernel/random.kernel.h"

namespace tanglewood::graph {
namespace {

using Ids = std::vector<u32>;

Ids random_below(u32 count, u32 bound, u64 seed) {
  Ids ids(count);
  for (u32 i = 0; i < count; ++i) ids[i] = tanglewood::random_below(random_bits(seed, i), bound);
  return ids;
}

// The values are small integers, so every order of summation gives the same result.
template <class T>
void check_product(Queue& queue, Scalar type) {
  const Ids rows = random_below(60, 20, 1), lhs_inner = random_below(60, 15, 2);
  const Ids rhs_inner = random_below(50, 15, 3), columns = random_below(50, 12, 4);
  std::vector<T> lhs_values(60), rhs_values(50);
  std::iota(lhs_values.begin(), lhs_values.end(), T(-20));
  std::iota(rhs_values.begin(), rhs_values.end(), T(1));
  std::map<std::pair<u32, u32>, T> sums;
  for (u32 i = 0; i < rows.size(); ++i) {
    for (u32 j = 0; j < columns.size(); ++j) {
      if (lhs_inner[i] == rhs_inner[j])
        sums[{rows[i], columns[j]}] += lhs_values[i] * rhs_values[j];
    }
  }
  Ids src, dst;
  std::vector<T> values;
  for (const auto& [ends, sum] : sums) {
    src.push_back(ends.first);
    dst.push_back(ends.second);
    values.push_back(sum);
  }

  const Relation a(20, 15, queue.upload(rows), queue.upload(lhs_inner));
  const Relation b(15, 12, queue.upload(rhs_inner), queue.upload(columns));
  const auto left = queue.upload(lhs_values), right = queue.upload(rhs_values);
  const SparseFactor lhs{a, {left.buffer(), type}}, rhs{b, {right.buffer(), type}};
  for (const auto max_terms : {std::optional<u32>(), std::optional(80U)}) {
    const SparseProduct product = sparse_product(queue, lhs, rhs, max_terms);
    expect_equal("rows", queue.download(product.relation.ids(End::src)), src);
    expect_equal("columns", queue.download(product.relation.ids(End::dst)), dst);
    expect_equal("values", queue.download(product.values.as<T>()), values);
    const auto again = queue.allocate<T>(values.size());
    masked_product(queue, product.relation, lhs, rhs, {again.buffer(), type});
    expect_equal("masked values", queue.download(again), values);
  }
}

const Conformance product("graph/sparse product", [](Queue& queue) {
  check_product<f32>(queue, Scalar::float32);
  if (queue.capabilities().has_f64) check_product<f64>(queue, Scalar::float64);
});

const Conformance cached_rows("graph/cached rows", [](Queue& queue) {
  const Ids ids{3, 1, 3, 0};
  for (const u32 width : {5U, 36U, 64U}) {
    // The cache differs from the table, to show which is read.
    const Ids table = random_below(4 * width, 1000, 1), cache = random_below(2 * width, 1000, 2);
    Ids expected;
    for (const u32 id : ids) {
      const auto row = id == 3 ? cache.begin() + width : table.begin() + i64{id} * width;
      expected.insert(expected.end(), row, row + width);
    }
    const auto uses = zeros<u32>(queue, 4);
    const auto out = queue.allocate<u32>(expected.size());
    gather_cached_rows(
        queue, {queue.upload(table), queue.upload(cache), queue.upload(Ids{0, 0, 1, 2}), uses},
        queue.upload(ids), out);
    expect_equal("rows", queue.download(out), expected);
    expect_equal("uses", queue.download(uses), Ids{1, 1, 0, 2});
  }
});

}  // namespace
}  // namespace tanglewood::graph
