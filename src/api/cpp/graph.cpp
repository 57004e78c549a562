// A graph's structure, and sampling from it. Message passing is in graph_ops.cpp.
#include "tanglewood/graph.h"

#include <algorithm>
#include <array>

#include "api/cpp/graph_call.h"
#include "graph/sampling/sampling.h"
#include "graph/structure/renumber.h"
#include "kernel/random.kernel.h"

namespace tanglewood {
namespace {

using detail::Call;
using detail::GraphAccess;
using detail::GraphState;
using detail::rows_of_ids;
using detail::run_call;
using graph::End;
using graph::GraphError;

graph::ImportedIds edge_ends(Call& call, const DeviceRows& ids, u32 nodes, std::string_view what) {
  graph::ImportedIds checked = call.ids(ids, nodes, what);
  if (ids.type() == DataType::int32) {
    const graph::OwnedFeatures& column = GraphAccess::state(ids)->matrix;
    checked.ids = {column.owner, column.span<u32>()};
  }
  return checked;
}

/// Checks the options once, for any number of layers.
class Sampler {
 public:
  Sampler(Call& call, const GraphState& parent, const SamplingOptions& options)
      : call_(call), parent_(parent), options_(options) {
    const graph::Relation& relation = parent.relation;
    if (options.include_destinations &&
        relation.num_nodes(End::src) != relation.num_nodes(End::dst)) {
      fail<GraphError>("a graph of ", relation.num_nodes(End::src), " sources and ",
                       relation.num_nodes(End::dst),
                       " destinations needs `include_destinations = false`");
    }
    if (options.weights) {
      const graph::Features& weights = call.input(*options.weights, "the weights");
      graph::expect_shape(weights, Scalar::float32, relation.num_edges(), 1, "the weights");
      weights_ = weights.span<const f32>();
    }
    if (options.excluded_edges) {
      excluded_ = call.ids(*options.excluded_edges, relation.num_edges(), "excluded edge id").ids;
    }
  }

  SampledBlock sample(const DeviceRows& nodes, std::int64_t fanout, u64 seed) {
    const auto& [stream, relation] = parent_;
    const u32 sources = relation.num_nodes(End::src);
    const u32 destinations = relation.num_nodes(End::dst);
    const u32 limit =
        fanout == -1 ? graph::no_id : graph::checked_count(fanout, "neighbours to sample");
    const Array<u32> ids = call_.ids(nodes, destinations, "node id").ids;
    const graph::FoundEdges found =
        graph::sample_edges(call_.queue(), relation, End::dst, ids,
                            {limit, options_.replace, seed, weights_, excluded_});
    const graph::CompactSources block =
        graph::compact_sources(call_.queue(), std::array{&found.relation},
                               options_.include_destinations ? ids : Array<u32>(), sources);
    return {GraphAccess::make<Graph>(GraphState{stream, block.relations.front()}),
            rows_of_ids(stream, block.nodes, sources), rows_of_ids(stream, ids, destinations),
            rows_of_ids(stream, found.edges, relation.num_edges())};
  }

 private:
  Call& call_;
  const GraphState& parent_;
  const SamplingOptions& options_;
  Span<const f32> weights_;
  Array<u32> excluded_;
};

}  // namespace

Graph::Graph(std::shared_ptr<const GraphState> state) : state_(std::move(state)) {}

Graph::Graph(std::span<const std::int64_t> sources, std::span<const std::int64_t> destinations,
             std::int64_t nodes, std::string_view device)
    : Graph(sources, destinations, nodes, nodes, DeviceStream(device)) {}

Graph::Graph(std::span<const std::int64_t> sources, std::span<const std::int64_t> destinations,
             std::int64_t num_sources, std::int64_t num_destinations, const DeviceStream& stream)
    : Graph(stream.upload_ids(sources), stream.upload_ids(destinations), num_sources,
            num_destinations) {}

Graph::Graph(const DeviceRows& sources, const DeviceRows& destinations, std::int64_t num_sources,
             std::int64_t num_destinations) {
  const detail::SharedStream& stream = GraphAccess::state(sources)->stream;
  state_ = run_call("Graph", stream, [&](Call& call) {
    const u32 num_src = graph::checked_count(num_sources, "nodes");
    const u32 num_dst = graph::checked_count(num_destinations, "nodes");
    const auto src = edge_ends(call, sources, num_src, "source node id");
    const auto dst = edge_ends(call, destinations, num_dst, "destination node id");
    return std::make_shared<GraphState>(
        GraphState{stream, {num_src, num_dst, src.ids, dst.ids, {src.sorted, dst.sorted}}});
  });
}

DeviceStream Graph::stream() const { return GraphAccess::stream(state_->stream); }
std::size_t Graph::num_sources() const { return state_->relation.num_nodes(End::src); }
std::size_t Graph::num_destinations() const { return state_->relation.num_nodes(End::dst); }
std::size_t Graph::num_edges() const { return state_->relation.num_edges(); }

DeviceRows Graph::sources() const {
  return rows_of_ids(state_->stream, state_->relation.ids(End::src), u32(num_sources()));
}

DeviceRows Graph::destinations() const { return reversed().sources(); }

DeviceRows Graph::in_degrees() const {
  const auto& [stream, relation] = *state_;
  return rows_of_ids(stream, relation.degrees(*stream->queue, End::dst), relation.num_edges() + 1);
}

Graph Graph::reversed() const {
  return GraphAccess::make<Graph>(GraphState{state_->stream, state_->relation.reversed()});
}

DeviceRows Graph::upload(std::span<const float> values, std::size_t width) const {
  return stream().upload(values, width);
}

std::vector<float> Graph::download(const DeviceRows& rows) const { return stream().download(rows); }

SampledBlock Graph::sample_neighbors(const DeviceRows& nodes, std::int64_t fanout,
                                     const SamplingOptions& options) const {
  return run_call("sample_neighbors", state_->stream, [&](Call& call) {
    return Sampler(call, *state_, options).sample(nodes, fanout, options.seed);
  });
}

std::vector<SampledBlock> Graph::sample_blocks(const DeviceRows& nodes,
                                               std::span<const std::int64_t> fanouts,
                                               const SamplingOptions& options) const {
  return run_call("sample_blocks", state_->stream, [&](Call& call) {
    if (num_sources() != num_destinations()) {
      fail<GraphError>("layers chain only over one set of nodes, and there are ", num_sources(),
                       " sources but ", num_destinations(), " destinations");
    }
    if (fanouts.empty()) fail<GraphError>("there must be a fan-out for at least one layer");
    Sampler sampler(call, *state_, options);
    std::vector<SampledBlock> blocks;
    for (std::size_t layer = fanouts.size(); layer-- > 0;) {
      // With one seed for all layers, a node would draw the same neighbours in each.
      blocks.push_back(sampler.sample(blocks.empty() ? nodes : blocks.back().source_ids,
                                      fanouts[layer], random_bits(scramble(options.seed), layer)));
    }
    std::ranges::reverse(blocks);
    return blocks;
  });
}

}  // namespace tanglewood
