// Searching, sampling and clustering points.
#include <algorithm>
#include <cmath>

#include "conformance/table.h"
#include "graph/spatial/directions.h"
#include "graph/spatial/farthest.h"
#include "graph/spatial/search.h"
#include "graph/spatial/voxels.h"
#include "kernel/random.kernel.h"

namespace tanglewood::graph::spatial {
namespace {

/// Runs a check for each type that the device computes in.
void for_each_type(Queue& queue, void (*check)(Queue&, Scalar)) {
  check(queue, Scalar::float32);
  if (queue.capabilities().has_f64) check(queue, Scalar::float64);
}

OwnedFeatures uploaded(Queue& queue, Scalar type, const std::vector<f64>& values, u32 width) {
  OwnedFeatures rows = allocate_features(queue, type, values.size() / width, width);
  with_wide(queue, type, [&]<class T>(T) {
    queue.write(rows.span<T>(), std::vector<T>(values.begin(), values.end()).data());
  });
  return rows;
}

/// Points of a small lattice far from the origin: distances are exact, and many are equal.
struct Cloud {
  static constexpr u32 dims = 3;

  Cloud(Queue& queue, Scalar type, Offsets of_members, u64 seed) : offsets(std::move(of_members)) {
    for (u64 i = 0; i < u64{offsets.back()} * dims; ++i) {
      values.push_back(-1e6 + random_below(random_bits(seed, i), i % dims == 1 ? 20 : 5));
    }
    rows = uploaded(queue, type, values, dims);
  }

  [[nodiscard]] Points points() const { return {rows, offsets}; }

  [[nodiscard]] f64 squared_distance(u64 own, const Cloud& other, u64 theirs) const {
    f64 sum = 0;
    for (u32 axis = 0; axis < dims; ++axis) {
      const f64 gap = values[own * dims + axis] - other.values[theirs * dims + axis];
      sum += gap * gap;
    }
    return sum;
  }

  Offsets offsets;
  std::vector<f64> values;
  OwnedFeatures rows;
};

std::vector<i64> plain_search(const Cloud& points, const Cloud& queries,
                              const SearchOptions& options) {
  std::vector<i64> pairs;
  std::vector<i64> neighbors;
  for (u32 member = 0; member + 1 < queries.offsets.size(); ++member) {
    for (u32 query = queries.offsets[member]; query < queries.offsets[member + 1]; ++query) {
      std::vector<std::pair<f64, u32>> ranked;
      for (u32 id = points.offsets[member]; id < points.offsets[member + 1]; ++id) {
        const f64 distance = std::sqrt(points.squared_distance(id, queries, query));
        if (options.skips_same_id && id == query) continue;
        if (!options.radius) {
          ranked.emplace_back(distance, id);
        } else if (options.includes_radius ? distance <= *options.radius
                                           : distance < *options.radius) {
          ranked.emplace_back(0, id);
        }
      }
      std::ranges::sort(ranked);
      ranked.resize(std::min<u64>(ranked.size(), options.limit));
      pairs.insert(pairs.end(), ranked.size(), query);
      for (const auto& each : ranked) neighbors.push_back(each.second);
    }
  }
  pairs.insert(pairs.end(), neighbors.begin(), neighbors.end());
  return pairs;
}

void check_search(Queue& queue, Scalar type) {
  const Cloud points(queue, type, {0, 3, 3, 168, 200}, 1);
  const Cloud queries(queue, type, {0, 2, 4, 23, 23}, 2);
  for (SearchOptions options :
       {SearchOptions{.limit = 7}, SearchOptions{.limit = 50, .skips_same_id = true},
        SearchOptions{.limit = 5, .radius = 3, .skips_same_id = true},
        SearchOptions{.limit = 130, .radius = 9, .includes_radius = true}}) {
    for (const Cloud* asking : {&points, &queries}) {
      const auto expected = plain_search(points, *asking, options);
      for (const Method method : {Method::tree, Method::scan}) {
        options.method = method;
        const Neighbors found = find_neighbors(queue, points.points(), asking->points(), options);
        const auto pairs = queue.allocate<i64>(2 * u64{found.pairs});
        write_pairs(queue, found, false, pairs);
        expect_equal(concat("pairs with a limit of ", options.limit), queue.download(pairs),
                     expected);
      }
    }
  }
}

void check_farthest(Queue& queue, Scalar type) {
  const Cloud cloud(queue, type, {0, 1, 1, 601, 620}, 3);
  const std::vector<Draw> draws{{1, 0}, {0, 0}, {14, 77}, {4, 18}};
  std::vector<i64> expected;
  for (u32 member = 0; member < draws.size(); ++member) {
    const u32 first = cloud.offsets[member];
    std::vector<f64> gaps(cloud.offsets[member + 1] - first, INFINITY);
    u64 next = draws[member].start;
    for (u32 step = 0; step < draws[member].samples; ++step) {
      expected.push_back(i64(first + next));
      for (u32 i = 0; i < gaps.size(); ++i) {
        gaps[i] = std::min(gaps[i], cloud.squared_distance(first + i, cloud, first + next));
      }
      next = std::ranges::max_element(gaps) - gaps.begin();
    }
  }
  for (const Method method : {Method::tree, Method::scan}) {
    const auto samples = queue.allocate<i64>(expected.size());
    sample_farthest(queue, cloud.points(), draws, samples, method);
    expect_equal("samples", queue.download(samples), expected);
  }
}

void check_voxels(Queue& queue, Scalar type) {
  const auto voxels = queue.allocate<i64>(4);
  number_voxels(queue, uploaded(queue, type, {-1, 2, 0.9, 2.4, 1, 2.5, 6, 1e6}, 2),
                uploaded(queue, type, {-1, 2, 2, 0.5, 0x1p21, 1e6}, 2), voxels);
  constexpr i64 across = (1 << 20) + 1;
  expect_equal("voxels", queue.download(voxels),
               std::vector<i64>{0, 0, 1 + across, 3 + 1999996 * across});
}

void check_directions(Queue& queue, Scalar type) {
  const OwnedFeatures units = allocate_features(queue, type, 3, 2);
  unit_vectors(queue, uploaded(queue, type, {3e30, -4e30, 0, 0, -1e-30, 0}, 2), 7, units);
  with_wide(queue, type, [&]<class T>(T) {
    expect_close("unit vectors", queue.download(units.span<T>()),
                 std::vector<f64>{0.6, -0.8, 7, 7, -1, 0}, 1e-6);
  });
}

const Conformance searches("graph/neighbours",
                           [](Queue& queue) { for_each_type(queue, check_search); });
const Conformance samples("graph/farthest",
                          [](Queue& queue) { for_each_type(queue, check_farthest); });
const Conformance voxels("graph/voxels", [](Queue& queue) { for_each_type(queue, check_voxels); });
const Conformance directions("graph/directions",
                             [](Queue& queue) { for_each_type(queue, check_directions); });

}  // namespace
}  // namespace tanglewood::graph::spatial
