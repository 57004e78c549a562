// A hop of one edge type makes three passes: it finds the rows, draws their edges, and numbers the
// neighbours. Each would wait on a cache miss for every item, so each prefetches `lookahead` ahead.
#include "graph/sampling/hops.h"

#include <algorithm>

#include "graph/sampling/node_table.h"
#include "graph/sampling/row_sampler.h"
#include "kernel/random.kernel.h"
#include "runtime/interrupt.h"

namespace tanglewood::graph {
namespace {

constexpr std::size_t lookahead = 32;
constexpr std::size_t grain = 1024;

u32 checked_node(i64 node, std::size_t bound = std::size_t{1} << 32) {
  if (u64(node) >= bound) {
    fail<GraphError>("invalid node id ", node, ": it must be at least 0 and less than ", bound);
  }
  return u32(node);
}

bool has_times(const HopEdges& edges) { return edges.edge_times || edges.neighbor_times; }

i64 time_of(const HopEdges& edges, i64 edge) {
  if (edges.edge_times) return (*edges.edge_times)[edge];
  return (*edges.neighbor_times)[checked_node(edges.neighbors[edge], edges.neighbor_times->size)];
}

/// The first edge of `[first, last)` that is later than `time`, or `last`.
i64 first_after(const HopEdges& edges, i64 first, i64 last, i64 time) {
  if (first < last && time_of(edges, first) > time_of(edges, last - 1)) {
    fail<GraphError>("temporal sampling needs each node's neighbours in order of time");
  }
  while (first < last) {
    const i64 middle = first + (last - first) / 2;
    if (time_of(edges, middle) <= time) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  return first;
}

void check_edges(const HopEdges& edges, std::size_t num_hops, const HopOptions& options) {
  if (edges.fanouts.size() != num_hops) {
    fail<GraphError>("one edge type has ", edges.fanouts.size(), " fan-outs, and another ",
                     num_hops);
  }
  const auto check_each_has = [&](const auto& values, const char* what) {
    if (!values || values->size == edges.neighbors.size) return;
    fail<GraphError>("there are ", values->size, what, " for ", edges.neighbors.size, " edges");
  };
  check_each_has(edges.edge_times, " times");
  check_each_has(edges.weights, " weights");
  if (has_times(edges) && !options.disjoint) {
    fail<GraphError>("temporal sampling needs disjoint=True, as each seed has its own time");
  }
}

class HopSampler {
 public:
  HopSampler(const ThreadPool& threads, u32 num_node_types, const HopOptions& options)
      : threads_(threads),
        options_(options),
        tables_(num_node_types, NodeTable(options.disjoint)) {}

  /// A seed that is given twice is listed twice, so that the sample's nodes start with the seeds.
  void add_seeds(const HopSeeds& seeds, bool needs_times) {
    const std::size_t num_times = seeds.times ? seeds.times->size : 0;
    if (needs_times && num_times != seeds.nodes.size) {
      fail<GraphError>("temporal sampling needs a time for each of ", seeds.nodes.size,
                       " seeds, but there are ", num_times);
    }
    NodeTable& table = tables_.at(seeds.type);
    table.reserve(seeds.nodes.size);
    for (std::size_t i = 0; i < seeds.nodes.size; ++i, ++num_seeds_) {
      table.add(checked_node(seeds.nodes[i]), options_.disjoint ? num_seeds_ : 0, true);
      if (needs_times) seed_times_.push_back((*seeds.times)[i]);
    }
  }

  /// Makes the nodes that were added since the last call the frontier.
  void advance() {
    for (std::size_t type = 0; type < tables_.size(); ++type) {
      SampledNodes& nodes = tables_[type].nodes;
      frontiers_[type] = {frontiers_[type].end, nodes.ids.size()};
      nodes.counts.push_back(i64(nodes.ids.size() - frontiers_[type].begin));
    }
  }

  void expand(const HopEdges& edges, i64 fanout, u64 stream, SampledEdges& out) {
    const std::vector<RowDraws> rows = find_rows(edges, fanout);
    std::vector<std::size_t> starts(rows.size() + 1, out.ids.size());
    for (std::size_t i = 0; i < rows.size(); ++i) starts[i + 1] = starts[i] + rows[i].wanted;
    out.counts.push_back(checked_count(i64(starts.back() - starts[0]), "edges of a hop"));
    for (auto* values : {&out.rows, &out.neighbors, &out.ids}) values->resize(starts.back());

    const std::size_t first_row = frontiers_[edges.row_type].begin;
    threads_.ranges(rows.size(), grain, [&](std::size_t begin, std::size_t end) {
      RowSampler sampler(edges.weights, options_.replace && fanout >= 0);
      std::size_t at = starts[begin];
      for (std::size_t i = begin; i < end; ++i) {
        if (i % grain == 0) poll_in_task();
        for (const u32 pick : sampler.draw(rows[i], random_bits(stream, i))) {
          out.rows[at] = i64(first_row + i);
          out.ids[at++] = rows[i].first + pick;
        }
      }
      for (std::size_t edge = starts[begin]; edge < at; ++edge) {
        if (edge + lookahead < at) edges.neighbors.prefetch(out.ids[edge + lookahead]);
        out.neighbors[edge] = edges.neighbors[out.ids[edge]];
      }
    });
    number_neighbors(edges, starts[0], out);
  }

  std::vector<SampledNodes> take_nodes() {
    std::vector<SampledNodes> nodes;
    for (NodeTable& table : tables_) nodes.push_back(std::move(table.nodes));
    return nodes;
  }

 private:
  struct Range {
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  [[nodiscard]] std::vector<RowDraws> find_rows(const HopEdges& edges, i64 fanout) const {
    const NodeTable& table = tables_.at(edges.row_type);
    const Range frontier = frontiers_[edges.row_type];
    const i64* nodes = table.nodes.ids.data() + frontier.begin;
    std::vector<RowDraws> rows(fanout == 0 ? 0 : frontier.end - frontier.begin);
    threads_.ranges(rows.size(), grain, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) {
        if (i + lookahead < end) edges.offsets.prefetch(nodes[i + lookahead]);
        rows[i] = row_of(edges, nodes[i], table.seed_of(frontier.begin + i), fanout);
      }
    });
    return rows;
  }

  [[nodiscard]] RowDraws row_of(const HopEdges& edges, i64 node, i64 seed, i64 fanout) const {
    checked_node(node, std::max<std::size_t>(edges.offsets.size, 1) - 1);
    i64 first = edges.offsets[node];
    i64 last = edges.offsets[node + 1];
    if (first < 0 || last < first || u64(last) > edges.neighbors.size) {
      fail<GraphError>("the offsets of node ", node, " are ", first, " and ", last,
                       ", which is no range of the ", edges.neighbors.size, " edges");
    }
    if (has_times(edges)) {
      last = first_after(edges, first, last, seed_times_[seed]);
      if (options_.latest && fanout >= 0) first = std::max(first, last - fanout);
    }
    const u32 degree = checked_count(last - first, "a node's edges");
    if (fanout < 0 || degree == 0) return {first, degree, degree};
    const i64 wanted = options_.replace ? fanout : std::min<i64>(fanout, degree);
    return {first, degree, checked_count(wanted, "draws")};
  }

  void number_neighbors(const HopEdges& edges, std::size_t first, SampledEdges& out) {
    const NodeTable& rows = tables_[edges.row_type];
    NodeTable& table = tables_.at(edges.neighbor_type);
    const std::size_t end = out.neighbors.size();
    table.reserve(end - first);
    for (std::size_t at = first; at < end; ++at) {
      if (const std::size_t later = at + lookahead; later < end) {
        table.prefetch(u32(out.neighbors[later]), rows.seed_of(out.rows[later]));
      }
      out.neighbors[at] = table.add(checked_node(out.neighbors[at]), rows.seed_of(out.rows[at]));
    }
  }

  const ThreadPool& threads_;
  HopOptions options_;
  std::vector<NodeTable> tables_;
  std::vector<Range> frontiers_ = std::vector<Range>(tables_.size());
  i64 num_seeds_ = 0;
  std::vector<i64> seed_times_;
};

}  // namespace

HopSample sample_hops(const ThreadPool& threads, u32 num_node_types,
                      const std::vector<HopEdges>& edges, const std::vector<HopSeeds>& seeds,
                      const HopOptions& options) {
  const std::size_t num_hops = edges.empty() ? 0 : edges[0].fanouts.size();
  for (const HopEdges& each : edges) check_edges(each, num_hops, options);
  HopSampler sampler(threads, num_node_types, options);
  for (const HopSeeds& each : seeds) sampler.add_seeds(each, std::ranges::any_of(edges, has_times));
  sampler.advance();
  std::vector<SampledEdges> sampled(edges.size());
  for (std::size_t hop = 0; hop < num_hops; ++hop) {
    for (std::size_t type = 0; type < edges.size(); ++type) {
      const u64 stream = random_bits(options.seed, hop, type);
      sampler.expand(edges[type], edges[type].fanouts[hop], stream, sampled[type]);
    }
    sampler.advance();
  }
  return {sampler.take_nodes(), std::move(sampled)};
}

}  // namespace tanglewood::graph
