// The message passing of `Graph` and `EdgeTypes`.
#include <algorithm>
#include <array>
#include <cmath>

#include "api/cpp/graph_call.h"
#include "graph/ops/attention/attention.h"
#include "graph/ops/cast.h"
#include "graph/ops/sddmm/sddmm_dot.h"
#include "graph/ops/sddmm/sddmm_elementwise.h"
#include "graph/ops/softmax/softmax.h"
#include "graph/ops/spmm/spmm.h"
#include "graph/ops/spmm/spmm_sum.h"
#include "graph/ops/typed/typed.h"

namespace tanglewood {

struct detail::EdgeTypesState {
  GraphState parent;
  graph::TypedEdges edges;
};

namespace {

using detail::Call;
using detail::GraphState;
using detail::matrix_of;
using graph::Binary;
using graph::End;
using graph::Features;
using graph::GraphError;
using graph::Operand;
using graph::OwnedFeatures;
using graph::Relation;

/// Returns `body(call, relation)`.
template <class Body>
DeviceRows run_op(const char* name, const GraphState& state, const Body& body) {
  return detail::run_call(name, state.stream, [&](Call& call) {
    call.reads(state.relation);
    return body(call, state.relation);
  });
}

/// The entry for a public enumerator, which a cast may have put out of range.
template <class Enum, class Internal, std::size_t Count>
Internal look_up(Enum value, const char* type, const std::array<Internal, Count>& table) {
  if (std::size_t(value) >= Count) fail<GraphError>(int(value), " is not a Graph::", type);
  return table[std::size_t(value)];
}

Binary binary_of(Graph::Op op) {
  return look_up(op, "Op", std::array{Binary::add, Binary::sub, Binary::mul, Binary::div});
}

graph::Target target_of(Graph::Target target) {
  using graph::Target;
  return look_up(target, "Target", std::array{Target::src, Target::dst, Target::edge});
}

void expect_heads(u64 width, u64 heads) {
  if (heads == 0 || width % heads != 0) {
    fail<GraphError>("rows of ", width, " values cannot be divided into ", heads, " heads");
  }
}

/// Spreads each column of the narrower operand over a head of the wider, whose width it returns.
u32 broadcast(Operand& lhs, Operand& rhs) {
  const u32 width = std::max(lhs.features.width, rhs.features.width);
  for (Operand* operand : {&lhs, &rhs}) {
    expect_heads(width, operand->features.width);
    operand->repeat = width / operand->features.width;
  }
  return width;
}

DeviceRows reduce(Call& call, const Relation& relation, Binary op, Operand lhs, Operand rhs,
                  Graph::Reducer reducer, const OptionalRows& out) {
  using graph::Reducer;
  const Reducer kind = look_up(reducer, "Reducer",
                               std::array{Reducer::sum, Reducer::sum, Reducer::max, Reducer::min});
  const auto divisor =
      reducer == Graph::Reducer::mean ? graph::Divisor::degree : graph::Divisor::one;
  const u32 width = op == Binary::copy ? lhs.features.width : broadcast(lhs, rhs);
  DeviceRows result = call.output(out, lhs.features.type, relation.num_nodes(End::dst), width);
  graph::spmm(call.queue(), relation, op, lhs, rhs, kind, divisor, matrix_of(result));
  return result;
}

OwnedFeatures allocate_stats(Queue& queue, const Relation& relation, const Features& scores) {
  return graph::allocate_features(queue, scores.type, relation.num_nodes(End::dst),
                                  u64{scores.width} * graph::softmax_stats_width);
}

}  // namespace

DeviceRows Graph::aggregate(const DeviceRows& x, Reducer reducer, const OptionalRows& out) const {
  return run_op("aggregate", *state_, [&](Call& call, const Relation& relation) {
    const Operand lhs{call.features(x, "the features"), graph::Target::src};
    return reduce(call, relation, Binary::copy, lhs, {}, reducer, out);
  });
}

DeviceRows Graph::aggregate(const DeviceRows& x, const DeviceRows& weights, Reducer reducer,
                            const OptionalRows& out) const {
  return run_op("aggregate", *state_, [&](Call& call, const Relation& relation) {
    const Operand lhs{call.features(x, "the features"), graph::Target::src};
    const Operand rhs{call.features(weights, "the weights")};
    expect_heads(x.width(), weights.width());
    return reduce(call, relation, Binary::mul, lhs, rhs, reducer, out);
  });
}

DeviceRows Graph::aggregate_edges(const DeviceRows& messages, Reducer reducer,
                                  const OptionalRows& out) const {
  return run_op("aggregate_edges", *state_, [&](Call& call, const Relation& relation) {
    const Operand lhs{call.features(messages, "the messages")};
    return reduce(call, relation, Binary::copy, lhs, {}, reducer, out);
  });
}

DeviceRows Graph::gather(const DeviceRows& of_nodes, Reducer reducer) const {
  return aggregate(of_nodes, reducer);
}

DeviceRows Graph::gather(const DeviceRows& of_nodes, const DeviceRows& weights,
                         Reducer reducer) const {
  return aggregate(of_nodes, weights, reducer);
}

DeviceRows Graph::spmm(Op op, const DeviceRows& of_sources, const DeviceRows& of_edges,
                       Reducer reducer, const OptionalRows& out) const {
  return run_op("spmm", *state_, [&](Call& call, const Relation& relation) {
    const Operand lhs{call.features(of_sources, "the sources' features"), graph::Target::src};
    const Operand rhs{call.features(of_edges, "the edges' features")};
    return reduce(call, relation, binary_of(op), lhs, rhs, reducer, out);
  });
}

DeviceRows Graph::sddmm(Op op, Target lhs_target, const DeviceRows& lhs, Target rhs_target,
                        const DeviceRows& rhs, const OptionalRows& out) const {
  return run_op("sddmm", *state_, [&](Call& call, const Relation& relation) {
    Operand left{call.features(lhs, "`lhs`"), target_of(lhs_target)};
    Operand right{call.features(rhs, "`rhs`"), target_of(rhs_target)};
    const u32 width = broadcast(left, right);
    DeviceRows result = call.output(out, left.features.type, relation.num_edges(), width);
    graph::sddmm_elementwise(call.queue(), relation, binary_of(op), left, right, matrix_of(result));
    return result;
  });
}

DeviceRows Graph::dot(const DeviceRows& of_sources, const DeviceRows& of_destinations) const {
  return dot(of_sources, of_destinations, 1);
}

DeviceRows Graph::dot(const DeviceRows& of_sources, const DeviceRows& of_destinations,
                      std::size_t heads, const OptionalRows& out) const {
  return run_op("dot", *state_, [&](Call& call, const Relation& relation) {
    const Features& src = call.features(of_sources, "the sources' features");
    const Features& dst = call.features(of_destinations, "the destinations' features");
    expect_heads(src.width, heads);
    DeviceRows result = call.output(out, src.type, relation.num_edges(), heads);
    graph::sddmm_dot(call.queue(), relation, src, dst, matrix_of(result));
    return result;
  });
}

DeviceRows Graph::softmax(const DeviceRows& of_edges) const { return softmax(of_edges, {}); }

DeviceRows Graph::softmax(const DeviceRows& of_edges, const OptionalRows& out) const {
  return run_op("softmax", *state_, [&](Call& call, const Relation& relation) {
    Queue& queue = call.queue();
    const Features& given = call.features(of_edges, "the scores");
    DeviceRows result = call.output(out, given.type, relation.num_edges(), given.width);
    const OwnedFeatures scores = graph::upcast(queue, given);
    const OwnedFeatures stats = allocate_stats(queue, relation, scores);
    graph::softmax_stats(queue, relation, scores, stats);
    graph::with_wide_result(queue, matrix_of(result), [&](const Features& wide) {
      graph::edge_softmax(queue, relation, scores, stats, wide);
    });
    return result;
  });
}

DeviceRows Graph::attention(const DeviceRows& x, const DeviceRows& source_scores,
                            const DeviceRows& destination_scores, double negative_slope,
                            const OptionalRows& out) const {
  return run_op("attention", *state_, [&](Call& call, const Relation& relation) {
    Queue& queue = call.queue();
    const Features& values = call.features(x, "the features");
    const auto scores = [&](const DeviceRows& rows, End end, const char* what) {
      const Features& given = call.features(rows, what);
      const Scalar wide = graph::wide_type(values.type);
      graph::expect_shape(given, given.type == wide ? wide : values.type, relation.num_nodes(end),
                          source_scores.width(), what);
      return graph::upcast(queue, given);
    };
    const OwnedFeatures src = scores(source_scores, End::src, "the sources' scores");
    const OwnedFeatures dst = scores(destination_scores, End::dst, "the destinations' scores");
    expect_heads(values.width, src.width);
    if (!std::isfinite(negative_slope)) fail<GraphError>("the slope cannot be ", negative_slope);
    DeviceRows result = call.output(out, values.type, relation.num_nodes(End::dst), values.width);
    const OwnedFeatures stats = allocate_stats(queue, relation, src);
    graph::softmax_stats(queue, relation, src, dst, negative_slope, stats);
    const graph::Attention weights{src, stats, negative_slope};
    graph::spmm_sum(queue, relation, values, {.attention = &weights}, matrix_of(result));
    return result;
  });
}

EdgeTypes::EdgeTypes(const Graph& graph, const DeviceRows& types, std::int64_t num_types) {
  const GraphState& parent = *detail::GraphAccess::state(graph);
  state_ = detail::run_call("EdgeTypes", parent.stream, [&](Call& call) {
    const u32 count = graph::checked_count(num_types, "types");
    const Array<u32> ids = call.ids(types, count, "edge type").ids;
    return std::make_shared<detail::EdgeTypesState>(
        detail::EdgeTypesState{parent, {call.queue(), &parent.relation, ids, count}});
  });
}

DeviceRows EdgeTypes::linear(const DeviceRows& x, const DeviceRows& matrices, std::size_t blocks,
                             const OptionalRows& out) const {
  return run_op("linear", state_->parent, [&](Call& call, const Relation& relation) {
    Queue& queue = call.queue();
    const Features& rows = call.features(x, "the features");
    const Features& weights = call.features(matrices, "the matrices");
    if (blocks == 0 || rows.width % blocks != 0) {
      fail<GraphError>("rows of ", rows.width, " values cannot be divided into ", blocks,
                       " blocks");
    }
    if (weights.width % rows.width != 0) {
      fail<GraphError>("a matrix of ", weights.width, " values cannot have ", rows.width, " rows");
    }
    graph::expect_shape(weights, rows.type, weights.rows, weights.width, "the matrices");
    const graph::TypedShape shape{u32(blocks), u32(rows.width / blocks),
                                  weights.width / rows.width};
    DeviceRows result = call.output(out, rows.type, relation.num_edges(), blocks * shape.outputs);
    graph::with_wide_result(queue, matrix_of(result), [&](const Features& wide) {
      graph::typed_product(queue, state_->edges, shape, graph::upcast(queue, rows),
                           graph::upcast(queue, weights), wide);
    });
    return result;
  });
}

}  // namespace tanglewood
