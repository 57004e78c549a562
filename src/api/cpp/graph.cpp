#include "tanglewood/graph.h"

#include "graph/ops/sddmm/sddmm_dot.h"
#include "graph/ops/sddmm/sddmm_elementwise.h"
#include "graph/ops/softmax/softmax.h"
#include "graph/ops/spmm/spmm_generic.h"
#include "graph/ops/spmm/spmm_sum.h"
#include "graph/structure/ids.h"
#include "runtime/backend.h"

namespace tanglewood {

struct DeviceRows::State {
  std::shared_ptr<Queue> queue;
  Array<f32> values;
  graph::Features features;
};

DeviceRows::DeviceRows(std::shared_ptr<const State> state) : state_(std::move(state)) {}
std::size_t DeviceRows::rows() const { return state_->features.rows; }
std::size_t DeviceRows::width() const { return state_->features.width; }

struct Graph::State {
  std::shared_ptr<Queue> queue;
  graph::Relation relation;

  [[nodiscard]] DeviceRows allocate(u64 rows, u64 width) const {
    const u32 columns = graph::checked_count(i64(width), "columns");
    const auto values = queue->allocate<f32>(rows * columns);
    const graph::Features features{{values.buffer(), Scalar::float32}, rows, columns};
    return DeviceRows(
        std::make_shared<DeviceRows::State>(DeviceRows::State{queue, values, features}));
  }

  [[nodiscard]] const graph::Features& features(const DeviceRows& rows) const {
    if (rows.state_->queue != queue) fail("these rows were made by another graph");
    return rows.state_->features;
  }

  [[nodiscard]] DeviceRows gather(const graph::Features& x, const graph::Features& weights,
                                  Reducer reducer) const {
    using graph::Binary;
    DeviceRows out = allocate(relation.num_nodes(graph::End::dst), x.width);
    if (reducer == Reducer::sum || reducer == Reducer::mean) {
      const auto divisor = reducer == Reducer::mean ? graph::Divisor::degree : graph::Divisor::one;
      spmm_sum(*queue, relation, x, {.weights = weights, .dst_divisor = divisor}, features(out));
      return out;
    }
    const auto arg_edges = queue->allocate<u32>(out.rows() * out.width());
    const auto extreme = reducer == Reducer::max ? graph::Reducer::max : graph::Reducer::min;
    spmm_generic(*queue, relation, weights.width == 0 ? Binary::copy : Binary::mul,
                 {x, graph::Target::src}, {weights, graph::Target::edge, x.width},
                 {.reducer = extreme, .arg_edges = arg_edges}, features(out));
    return out;
  }
};

Graph::Graph(std::span<const std::int64_t> sources, std::span<const std::int64_t> destinations,
             std::int64_t nodes, std::string_view device) {
  if (sources.size() != destinations.size()) {
    fail("there are ", sources.size(), " sources, but ", destinations.size(), " destinations");
  }
  const std::shared_ptr<Queue> queue = open_queue(device);
  const u32 count = graph::checked_count(nodes, "nodes");
  const auto imported = [&](std::span<const std::int64_t> ids, std::string_view what) {
    return graph::import_ids(*queue, {queue->upload(ids).buffer(), Scalar::int64}, count, what).ids;
  };
  state_ = std::make_shared<State>(State{
      queue, {count, count, imported(sources, "sources"), imported(destinations, "destinations")}});
}

DeviceRows Graph::upload(std::span<const float> values, std::size_t width) const {
  if (width == 0 || values.size() % width != 0) {
    fail(values.size(), " values do not make rows of ", width, " columns");
  }
  DeviceRows rows = state_->allocate(values.size() / width, width);
  state_->queue->write(rows.state_->values, values.data());
  return rows;
}

std::vector<float> Graph::download(const DeviceRows& rows) const {
  return state_->queue->download(Span<const f32>(state_->features(rows).buffer));
}

DeviceRows Graph::gather(const DeviceRows& of_nodes, Reducer reducer) const {
  return state_->gather(state_->features(of_nodes), {}, reducer);
}

DeviceRows Graph::gather(const DeviceRows& of_nodes, const DeviceRows& weights,
                         Reducer reducer) const {
  const State& s = *state_;
  expect_shape(s.features(weights), Scalar::float32, s.relation.num_edges(), 1, "weights");
  return s.gather(s.features(of_nodes), s.features(weights), reducer);
}

DeviceRows Graph::dot(const DeviceRows& of_sources, const DeviceRows& of_destinations) const {
  const State& s = *state_;
  DeviceRows out = s.allocate(s.relation.num_edges(), 1);
  sddmm_dot(*s.queue, s.relation, s.features(of_sources), s.features(of_destinations),
            s.features(out));
  return out;
}

DeviceRows Graph::softmax(const DeviceRows& of_edges) const {
  const State& s = *state_;
  const DeviceRows stats = s.allocate(s.relation.num_nodes(graph::End::dst),
                                      of_edges.width() * graph::softmax_stats_width);
  DeviceRows out = s.allocate(of_edges.rows(), of_edges.width());
  softmax_stats(*s.queue, s.relation, s.features(of_edges), s.features(stats));
  edge_softmax(*s.queue, s.relation, s.features(of_edges), s.features(stats), s.features(out));
  return out;
}

}  // namespace tanglewood
