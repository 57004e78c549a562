// Message passing and neighbour sampling. Everything here throws `tanglewood::Error` on bad input.
//
// Shapes are written [rows, width], for a graph of S sources, D destinations and E edges. The
// features in one call have one type, which the result has too. Arithmetic on 16-bit types is done
// in float32. `out` is described at `OptionalRows`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tanglewood/error.h"
#include "tanglewood/graph_rows.h"

namespace tanglewood {

namespace detail {
struct EdgeTypesState;
struct GraphState;
}  // namespace detail

struct SampledBlock;

struct SamplingOptions {
  /// One seed gives one sample, on every device. Change it for each batch.
  std::uint64_t seed = 0;
  /// Whether an edge may be drawn more than once.
  bool replace = false;
  /// [E, 1] of float32, to which the chance of each draw is proportional. An edge whose weight is
  /// not positive is never drawn. Without weights, draws are uniform.
  std::optional<DeviceRows> weights{};
  /// The ids of edges that are never drawn.
  std::optional<DeviceRows> excluded_edges{};
  /// Whether a block's sources start with its destinations. Turn it off if the graph's sources and
  /// destinations are different sets of nodes.
  bool include_destinations = true;
};

struct NeighborOptions {
  /// For a batch of B point sets, [B + 1, 1] of ids: where each starts, and then the number of
  /// points. No edge joins two sets. Reading it waits for the device.
  std::optional<DeviceRows> offsets{};
  /// Whether a point may be its own neighbour.
  bool loops = false;
};

/// An immutable directed graph on one stream, whose edges lead from a set of sources to a set of
/// destinations. Copies share it, and its indexes, which are built on first use. It takes any rows
/// of its stream. There are fewer than 2^31 sources, destinations and edges.
class TANGLEWOOD_API Graph {
 public:
  enum class Reducer : std::uint8_t { sum, mean, max, min };
  enum class Op : std::uint8_t { add, sub, mul, div };
  /// What an operand has a row for.
  enum class Target : std::uint8_t { source, destination, edge };

  /// Edge i leads from `sources[i]` to `destinations[i]`, among `nodes` nodes. The graph opens a
  /// new stream on `device`, which is named as for `DeviceStream`. Constructors wait for the
  /// device, to check the ids.
  Graph(std::span<const std::int64_t> sources, std::span<const std::int64_t> destinations,
        std::int64_t nodes, std::string_view device = "cpu");
  /// A graph on `stream`. It is bipartite, unless you number both ends alike.
  Graph(std::span<const std::int64_t> sources, std::span<const std::int64_t> destinations,
        std::int64_t num_sources, std::int64_t num_destinations, const DeviceStream& stream);
  /// The same from ids on the device, each [E, 1], on their stream. int32 ids are used in place, so
  /// they must stay, unchanged, for as long as the graph does. int64 ids are narrowed into a copy.
  Graph(const DeviceRows& sources, const DeviceRows& destinations, std::int64_t num_sources,
        std::int64_t num_destinations);
  Graph(const Graph&) = default;
  Graph& operator=(const Graph&) = default;

  /// A graph with edges to each point from its `k` nearest, or from all of a smaller set: nearest
  /// first, with ties to the lower id. `points` is [n, dimensions] of float32 or float64.
  static Graph of_nearest(const DeviceRows& points, std::int64_t k,
                          const NeighborOptions& options = {});
  /// The same from every point at a distance below `radius`, in order of id. It waits for the
  /// device.
  static Graph within_radius(const DeviceRows& points, double radius,
                             const NeighborOptions& options = {});

  [[nodiscard]] DeviceStream stream() const;
  [[nodiscard]] std::size_t num_sources() const;
  [[nodiscard]] std::size_t num_destinations() const;
  [[nodiscard]] std::size_t num_edges() const;
  /// The node at that end of each edge: [E, 1] of int32.
  [[nodiscard]] DeviceRows sources() const;
  [[nodiscard]] DeviceRows destinations() const;
  /// [D, 1] of int32.
  [[nodiscard]] DeviceRows in_degrees() const;
  /// The transpose: each edge keeps its id and changes direction. Nothing is copied.
  [[nodiscard]] Graph reversed() const;

  /// Short for the same calls on `stream()`, with float32.
  [[nodiscard]] DeviceRows upload(std::span<const float> values, std::size_t width) const;
  [[nodiscard]] std::vector<float> download(const DeviceRows& rows) const;

  /// out[v] = the reduction of x[u] over the edges u→v, or 0 if there are none.
  /// `x` is [S, F]. Returns [D, F].
  DeviceRows aggregate(const DeviceRows& x, Reducer reducer, const OptionalRows& out = {}) const;
  /// The same with messages weights[e] · x[u]. `weights` is [E, H], where H divides F: each weight
  /// multiplies one head, which is F / H adjacent columns.
  DeviceRows aggregate(const DeviceRows& x, const DeviceRows& weights, Reducer reducer,
                       const OptionalRows& out = {}) const;
  /// The same with messages that are given. `messages` is [E, F]. Returns [D, F].
  DeviceRows aggregate_edges(const DeviceRows& messages, Reducer reducer,
                             const OptionalRows& out = {}) const;

  /// Other names for `aggregate`.
  [[nodiscard]] DeviceRows gather(const DeviceRows& of_nodes, Reducer reducer) const;
  [[nodiscard]] DeviceRows gather(const DeviceRows& of_nodes, const DeviceRows& weights,
                                  Reducer reducer) const;

  /// Generalised SpMM: out[v] = the reduction of op(of_sources[u], of_edges[e]) over the edges u→v,
  /// or 0 if there are none. The operands are [S, F] and [E, G], where one width divides the other.
  /// Each column of the narrower applies to one head of the wider. Returns [D, max(F, G)].
  DeviceRows spmm(Op op, const DeviceRows& of_sources, const DeviceRows& of_edges, Reducer reducer,
                  const OptionalRows& out = {}) const;

  /// Generalised SDDMM: out[e] = op(lhs, rhs), each taken at its target. The operands have S, D or
  /// E rows, and widths F and G as for `spmm`. Returns [E, max(F, G)].
  DeviceRows sddmm(Op op, Target lhs_target, const DeviceRows& lhs, Target rhs_target,
                   const DeviceRows& rhs, const OptionalRows& out = {}) const;

  /// out[e] = of_sources[u] · of_destinations[v]. They are [S, F] and [D, F]. Returns [E, 1].
  [[nodiscard]] DeviceRows dot(const DeviceRows& of_sources,
                               const DeviceRows& of_destinations) const;
  /// The same for each head, where `heads` divides F. Returns [E, heads].
  DeviceRows dot(const DeviceRows& of_sources, const DeviceRows& of_destinations, std::size_t heads,
                 const OptionalRows& out = {}) const;

  /// The softmax of each column over the in-edges of each node. Takes and returns [E, H].
  [[nodiscard]] DeviceRows softmax(const DeviceRows& of_edges) const;
  DeviceRows softmax(const DeviceRows& of_edges, const OptionalRows& out) const;

  /// GAT's attention, fused so that nothing is stored per edge. For each head,
  /// out[v] = Σ softmax(LeakyReLU(source_scores[u] + destination_scores[v])) · x[u], or 0 without
  /// in-edges. `x` is [S, F] and the scores are [S, H] and [D, H], where H divides F. Scores may be
  /// float32 when `x` has 16 bits. Returns [D, F].
  DeviceRows attention(const DeviceRows& x, const DeviceRows& source_scores,
                       const DeviceRows& destination_scores, double negative_slope = 0.2,
                       const OptionalRows& out = {}) const;

  /// Draws up to `fanout` in-edges of each of `nodes`, or all of them for -1. `nodes` is [n, 1] of
  /// destinations. It waits for the device.
  [[nodiscard]] SampledBlock sample_neighbors(const DeviceRows& nodes, std::int64_t fanout,
                                              const SamplingOptions& options = {}) const;
  /// A block for each layer of a model, input layer first, with `fanouts[i]` for layer i. The last
  /// block's destinations are `nodes`, and each other's are the sources of the next. S must be D.
  [[nodiscard]] std::vector<SampledBlock> sample_blocks(const DeviceRows& nodes,
                                                        std::span<const std::int64_t> fanouts,
                                                        const SamplingOptions& options = {}) const;

 private:
  friend struct detail::GraphAccess;
  explicit Graph(std::shared_ptr<const detail::GraphState> state);

  std::shared_ptr<const detail::GraphState> state_;
};

/// Sampled edges as a bipartite graph, whose nodes are numbered from 0, on the parent's stream.
struct SampledBlock {
  Graph graph;
  /// The parent's id of each of `graph`'s sources, destinations and edges: a column of int32 each.
  DeviceRows source_ids;
  DeviceRows destination_ids;
  DeviceRows edge_ids;
};

/// A graph's edges sorted by type, for R-GCN's products. Sorting costs more than a product, so keep
/// this for as long as the types stay the same. Copies share it.
class TANGLEWOOD_API EdgeTypes {
 public:
  /// `types` is [E, 1] of ids below `num_types`. It waits for the device, to check them.
  EdgeTypes(const Graph& graph, const DeviceRows& types, std::int64_t num_types);
  EdgeTypes(const EdgeTypes&) = default;
  EdgeTypes& operator=(const EdgeTypes&) = default;

  /// out[e] = x[u] · matrices[type of e]. `x` is [S, F], and `matrices` is [num_types, F · G], with
  /// a row-major F by G matrix in each row. Returns [E, G], which `aggregate_edges` takes.
  /// Block-diagonal matrices are stored as `blocks` of F / blocks by G / blocks, one after another.
  DeviceRows linear(const DeviceRows& x, const DeviceRows& matrices, std::size_t blocks = 1,
                    const OptionalRows& out = {}) const;

 private:
  std::shared_ptr<const detail::EdgeTypesState> state_;
};

}  // namespace tanglewood
