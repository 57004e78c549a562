#include <algorithm>
#include <random>

#include "conformance/table.h"
#include "graph/structure/relation.h"

namespace tanglewood::graph {
namespace {

const Conformance ids("graph/ids", [](Queue& queue) {
  std::vector<i64> values(5000);
  std::ranges::generate(values, [random = std::mt19937(1)]() mutable { return 3 + random() % 90; });
  const auto wide = queue.upload(values);
  const ImportedIds found = import_ids(queue, {wide.buffer(), Scalar::int64}, 93, "id");
  expect_equal("range and order", std::vector<u32>{found.min_id, found.bound, found.sorted},
               std::vector<u32>{3, 93, 0});
  const auto back = queue.allocate<i64>(values.size());
  export_ids(queue, found.ids, {back.buffer(), Scalar::int64});
  expect_equal("ids", queue.download(back), values);
});

const Conformance adjacency("graph/adjacency", [](Queue& queue) {
  using Ids = std::vector<u32>;
  const Relation relation(6, 5, queue.upload(Ids{3, 0, 2, 0, 1, 0, 4}),
                          queue.upload(Ids{1, 1, 2, 3, 0, 1, 0}));
  const Adjacency& in = relation.adjacency(queue, End::dst);
  expect_equal("offsets", queue.download(in.offsets), Ids{0, 2, 5, 6, 7, 7});
  expect_equal("neighbors", queue.download(in.neighbors), Ids{1, 4, 3, 0, 0, 2, 0});
  expect_equal("edges", queue.download(in.edges), Ids{4, 6, 0, 1, 5, 2, 3});
  expect_equal("degrees", queue.download(relation.degrees(queue, End::src)), Ids{3, 1, 1, 1, 1, 0});
  const auto [least, most] = relation.reversed().degree_range(queue, End::src);
  expect_equal("range", Ids{least, most}, Ids{0, 3});

  const auto segments = Relation::of_segments(queue, queue.upload(Ids{0, 2, 0, 0, 3, 0}), 5);
  expect_equal("segments", queue.download(segments.ids(End::dst)), Ids{1, 1, 4, 4, 4});
  expect_equal("items", queue.download(segments.ids(End::src)), Ids{0, 1, 2, 3, 4});
});

}  // namespace
}  // namespace tanglewood::graph
