// Sampling of several hops, from NumPy's views of tensors on the host.
#include "graph/sampling/hops.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "graph/error.h"
#include "python/torch/bridge.h"

namespace tanglewood::python {
namespace {

using Given = nb::ndarray<nb::numpy, nb::ro, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Maybe = std::optional<Given>;
/// These follow the fields of `HopEdges` and of `HopSeeds`.
using GivenEdges = std::tuple<u32, u32, Given, Given, std::vector<i64>, Maybe, Maybe, Maybe>;
using GivenSeeds = std::tuple<u32, Given, Maybe>;

using Ids = nb::ndarray<nb::numpy, i64, nb::ndim<1>>;
/// These follow the fields of `SampledNodes` and of `SampledEdges`.
using Nodes = std::tuple<Ids, Ids, std::vector<i64>>;
using Edges = std::tuple<Ids, Ids, Ids, std::vector<i64>>;

template <class Narrow, class Wide>
std::optional<graph::HostVector<Narrow, Wide>> borrowed(const Maybe& given) {
  if (!given) return std::nullopt;
  const bool wide = given->dtype() == nb::dtype<Wide>();
  if (!wide && given->dtype() != nb::dtype<Narrow>()) {
    fail<graph::GraphError>("ids and times are int32 or int64, and weights float32 or float64");
  }
  return {{given->data(), given->size(), wide}};
}

constexpr auto integers = &borrowed<i32, i64>;

Ids owned(std::vector<i64>& values) {
  auto* kept = new std::vector<i64>(std::move(values));
  const nb::capsule owner(kept, [](void* at) noexcept { delete static_cast<decltype(kept)>(at); });
  return {kept->data(), {kept->size()}, owner};
}

std::tuple<std::vector<Nodes>, std::vector<Edges>> sample_hops(
    u32 num_node_types, const std::vector<GivenEdges>& given_edges,
    const std::vector<GivenSeeds>& given_seeds, u64 seed, bool replace, bool disjoint,
    bool latest) {
  std::vector<graph::HopEdges> edges;
  for (const auto& [row_type, neighbor_type, offsets, neighbors, fanouts, edge_times,
                    neighbor_times, weights] : given_edges) {
    edges.push_back({row_type, neighbor_type, *integers(offsets), *integers(neighbors), fanouts,
                     integers(edge_times), integers(neighbor_times), borrowed<f32, f64>(weights)});
  }
  std::vector<graph::HopSeeds> seeds;
  for (const auto& [type, nodes, times] : given_seeds) {
    seeds.push_back({type, *integers(nodes), integers(times)});
  }
  const TorchQueue queue(torch_device(nb::str("cpu")));  // for torch's threads
  graph::HopSample sample;
  {
    const nb::gil_scoped_release released;
    sample = graph::sample_hops(queue->thread_pool(), num_node_types, edges, seeds,
                                {seed, replace, disjoint, latest});
  }
  std::vector<Nodes> found_nodes;
  for (auto& each : sample.nodes) {
    found_nodes.emplace_back(owned(each.ids), owned(each.seeds), each.counts);
  }
  std::vector<Edges> found_edges;
  for (auto& each : sample.edges) {
    found_edges.emplace_back(owned(each.rows), owned(each.neighbors), owned(each.ids), each.counts);
  }
  return {std::move(found_nodes), std::move(found_edges)};
}

void define(nb::module_& module) {
  using namespace nb::literals;
  module.def("sample_hops", &sample_hops, "num_node_types"_a, "edges"_a, "seeds"_a, "seed"_a,
             "replace"_a, "disjoint"_a, "latest"_a);
}

const Bindings bindings("graph", &define);

}  // namespace
}  // namespace tanglewood::python
