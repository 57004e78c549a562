// Searching, sampling and clustering points.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cmath>

#include "graph/spatial/directions.h"
#include "graph/spatial/farthest.h"
#include "graph/spatial/search.h"
#include "graph/spatial/voxels.h"
#include "kernel/random.kernel.h"
#include "python/graph/call.h"

namespace tanglewood::python {
namespace {

namespace spatial = graph::spatial;
using graph::checked_count;
using graph::GraphError;
using spatial::Method;

/// How the rows of a tensor are divided into point sets.
struct Members {
  spatial::Offsets offsets;
};

Members of_sizes(const std::vector<i64>& sizes) {
  Members members{{0}};
  for (const i64 size : sizes) {
    const i64 end = i64{members.offsets.back()} + checked_count(size, "points");
    members.offsets.push_back(checked_count(end, "points"));
  }
  return members;
}

Members of_offsets(TensorArg offsets, i64 points) {
  TorchQueue queue(device_of(offsets));
  return {spatial::read_offsets(queue, queue.view(offsets), checked_count(points, "points"))};
}

Members of_ids(TensorArg ids, i64 least) {
  TorchQueue queue(device_of(ids));
  return {spatial::offsets_of_members(queue, queue.view(ids), checked_count(least, "members"))};
}

/// The first member that has points here and none in `other`.
std::optional<u32> first_missing(const Members& self, const Members& other) {
  const spatial::Points ours{{}, self.offsets};
  const spatial::Points theirs{{}, other.offsets};
  for (u32 member = 0; member < ours.members(); ++member) {
    if (ours.size_of(member) > 0 && theirs.size_of(member) == 0) return member;
  }
  return std::nullopt;
}

/// These ops have no registered operator, so unlike `Call` this refuses a tracer.
Call eager_call(nb::handle tensor) {
  const TorchQueue checked(device_of(tensor));
  return Call(checked.device());
}

TensorResult find_neighbors(TensorArg points, const Members& of_points, TensorArg queries,
                            const Members& of_queries, i64 limit, std::optional<double> radius,
                            bool includes_radius, bool skips_same_id, bool neighbors_first,
                            Method method) {
  Call call = eager_call(points);
  const Matrix searched = call.in(points);
  const Matrix asking = queries.is(points) ? searched : call.in(queries);
  const spatial::SearchOptions options{checked_count(limit, "neighbours"), radius, includes_radius,
                                       skips_same_id, method};
  spatial::Neighbors found;
  call.run([&](Queue& queue) {
    found = spatial::find_neighbors(queue, {searched, of_points.offsets},
                                    {asking, of_queries.offsets}, options);
  });
  const Tensor pairs = call.empty({2, found.pairs}, Scalar::int64);
  call.run([&](Queue& queue) {
    spatial::write_pairs(queue, std::move(found), neighbors_first, pairs.span<i64>());
  });
  return pairs.object;
}

/// A share of each member, rounded up. The product is float32's, in which 0.07 of 100 is 7.
std::vector<i64> shares(const Members& self, const std::vector<double>& ratios) {
  const spatial::Points points{{}, self.offsets};
  if (ratios.size() != 1 && ratios.size() != points.members()) {
    fail<GraphError>("there are ", ratios.size(), " ratios for ", points.members(), " members");
  }
  for (const double ratio : ratios) {
    if (!(ratio > 0 && ratio <= 1)) fail<GraphError>("a ratio must lie in (0, 1], not ", ratio);
  }
  std::vector<i64> counts;
  for (u32 member = 0; member < points.members(); ++member) {
    const i64 size = points.size_of(member);
    const double ratio = ratios[ratios.size() == 1 ? 0 : member];
    counts.push_back(ratio == 1 ? size : std::min(size, i64(std::ceil(f32(ratio) * f32(size)))));
  }
  return counts;
}

/// Each member starts at its point `start`, or without one at a point drawn from `seed`.
TensorResult sample_farthest(TensorArg tensor, const Members& members,
                             const std::vector<i64>& counts, std::optional<i64> start, u64 seed,
                             Method method) {
  Call call = eager_call(tensor);
  const Matrix rows = call.in(tensor);
  const spatial::Points points{rows, members.offsets};
  if (counts.size() != points.members()) {
    fail<GraphError>("there are ", counts.size(), " counts for ", points.members(), " members");
  }
  std::vector<spatial::Draw> draws;
  std::size_t total = 0;
  for (u32 member = 0; member < points.members(); ++member) {
    const u32 size = points.size_of(member);
    draws.push_back({checked_count(counts[member], "samples"),
                     start ? checked_count(*start, "points before the first sample")
                           : random_below(random_bits(scramble(seed), member), size)});
    total += std::min(draws.back().samples, size);
  }
  const Tensor samples = call.empty({total}, Scalar::int64);
  call.run([&](Queue& queue) {
    spatial::sample_farthest(queue, points, draws, samples.span<i64>(), method);
  });
  return samples.object;
}

TensorResult unit_vectors(TensorArg tensor, double of_zero) {
  Call call = eager_call(tensor);
  const Matrix rows = call.in(tensor);
  const Matrix units = call.like(rows);
  call.run([&](Queue& queue) { spatial::unit_vectors(queue, rows, of_zero, units); });
  return units.object();
}

TensorResult number_voxels(TensorArg tensor, TensorArg grid) {
  Call call = eager_call(tensor);
  const Matrix points = call.in(tensor);
  const Matrix corners = call.in(grid);
  const Tensor voxels = call.empty({points.rows}, Scalar::int64);
  call.run(
      [&](Queue& queue) { spatial::number_voxels(queue, points, corners, voxels.span<i64>()); });
  return voxels.object;
}

void define(nb::module_& module) {
  using namespace nb::literals;
  nb::enum_<Method>(module, "SearchMethod")
      .value("automatic", Method::automatic)
      .value("tree", Method::tree)
      .value("scan", Method::scan);
  nb::class_<Members>(module, "Members")
      .def_static("of_sizes", &of_sizes, "sizes"_a)
      .def_static("of_offsets", &of_offsets, "offsets"_a, "points"_a)
      .def_static("of_ids", &of_ids, "ids"_a, "least"_a)
      .def("__len__", [](const Members& self) { return self.offsets.size() - 1; })
      .def("first_missing", &first_missing, "other"_a)
      .def("shares", &shares, "ratios"_a);
  module.def("find_neighbors", &find_neighbors, "points"_a, "of_points"_a, "queries"_a,
             "of_queries"_a, "limit"_a, "radius"_a = nb::none(), "includes_radius"_a = false,
             "skips_same_id"_a = false, "neighbors_first"_a = false,
             "method"_a = Method::automatic);
  module.def("sample_farthest", &sample_farthest, "points"_a, "members"_a, "counts"_a,
             "start"_a.none(), "seed"_a, "method"_a = Method::automatic);
  module.def("unit_vectors", &unit_vectors, "rows"_a, "of_zero"_a);
  module.def("number_voxels", &number_voxels, "points"_a, "grid"_a);
}

const Bindings bindings("graph", &define);

}  // namespace
}  // namespace tanglewood::python
