#include <algorithm>
#include <set>

#include "graph_support.h"

namespace tanglewood::graph_tests {
namespace {

/// Node v has v in-edges, in no order of node.
class GraphSampling : public testing::Test {
 protected:
  static constexpr std::int64_t nodes = 30;

  static Ids ends(bool of_sources) {
    Ids ids;
    for (std::int64_t round = 0; round < nodes; ++round) {
      for (std::int64_t v = round + 1; v < nodes; ++v)
        ids.push_back(of_sources ? (7 * round + v) % nodes : v);
    }
    return ids;
  }

  /// Checks that each edge of the block is the parent's edge that it names. Returns their ids.
  Ids edges_of(const SampledBlock& block) {
    const Ids ids = stream.download_ids(block.edge_ids);
    const Ids u = stream.download_ids(stream.index_select(block.source_ids, block.graph.sources()));
    const Ids v =
        stream.download_ids(stream.index_select(block.destination_ids, block.graph.destinations()));
    EXPECT_EQ(ids.size(), block.graph.num_edges());
    for (std::size_t i = 0; i < ids.size(); ++i) {
      EXPECT_EQ(std::pair(u.at(i), v.at(i)), std::pair(src.at(ids[i]), dst.at(ids[i])));
    }
    return ids;
  }

  Ids degrees(const SampledBlock& block) { return stream.download_ids(block.graph.in_degrees()); }

  const DeviceStream stream{test_device()};
  const Ids src = ends(true);
  const Ids dst = ends(false);
  const Graph graph{src, dst, nodes, nodes, stream};
  const DeviceRows batch = stream.upload_ids(Ids{29, 0, 2, 12});
};

TEST_F(GraphSampling, ABlockStartsWithItsDestinationsAndRepeatsNothing) {
  const SampledBlock block = graph.sample_neighbors(batch, 5);
  EXPECT_EQ(degrees(block), (Ids{5, 0, 2, 5}));
  const Ids edges = edges_of(block);
  EXPECT_EQ(std::set(edges.begin(), edges.end()).size(), edges.size());
  const Ids sources = stream.download_ids(block.source_ids);
  EXPECT_EQ(std::set(sources.begin(), sources.end()).size(), block.graph.num_sources());
  EXPECT_EQ(stream.download_ids(block.source_ids.first(4)), (Ids{29, 0, 2, 12}));
  EXPECT_EQ(stream.download_ids(block.destination_ids), (Ids{29, 0, 2, 12}));

  EXPECT_EQ(degrees(graph.sample_neighbors(batch, -1)), (Ids{29, 0, 2, 12}));
  EXPECT_EQ(degrees(graph.sample_neighbors(batch, 0)), (Ids{0, 0, 0, 0}));
  EXPECT_EQ(degrees(graph.sample_neighbors(batch, 5, {.replace = true})), (Ids{5, 0, 5, 5}));
  EXPECT_EQ(graph.sample_neighbors(batch.first(0), 5).graph.num_sources(), 0U);
}

TEST_F(GraphSampling, ASeedGivesTheSampleThatItGivesOnTheCpu) {
  const Graph on_cpu(src, dst, nodes, "cpu");
  const DeviceRows same_batch = on_cpu.stream().upload_ids(stream.download_ids(batch));
  const Ids expected =
      on_cpu.stream().download_ids(on_cpu.sample_neighbors(same_batch, 5, {.seed = 3}).edge_ids);
  EXPECT_EQ(edges_of(graph.sample_neighbors(batch, 5, {.seed = 3})), expected);
  EXPECT_NE(edges_of(graph.sample_neighbors(batch, 5, {.seed = 4})), expected);
}

TEST_F(GraphSampling, DrawsFollowTheWeightsAndTheExclusions) {
  const Graph star(Ids{0, 1, 2, 3}, Ids{0, 0, 0, 0}, 4, 4, stream);
  constexpr int draws = 4000;
  const DeviceRows hub = stream.upload_ids(Ids(draws, 0));
  const auto expect_shares = [&](const SamplingOptions& options, const Floats& shares) {
    const Ids edges = stream.download_ids(star.sample_neighbors(hub, 1, options).edge_ids);
    for (std::int64_t edge = 0; edge < 4; ++edge) {
      // Five standard deviations, at most.
      const double bound = shares[edge] == 0 ? 0 : 0.04;
      EXPECT_NEAR(double(std::ranges::count(edges, edge)) / draws, shares[edge], bound);
    }
  };
  const DeviceRows weights = stream.upload(Floats{1, 0, 6, 3}, 1);
  expect_shares({}, {.25, .25, .25, .25});
  expect_shares({.weights = weights}, {.1F, 0, .6F, .3F});
  expect_shares({.weights = weights, .excluded_edges = stream.upload_ids(Ids{2})},
                {.25, 0, 0, .75});
}

TEST_F(GraphSampling, BlocksOfAllNeighboursGiveWhatTheWholeGraphGives) {
  Floats values(2 * nodes);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = float(i * i % 17);
  const DeviceRows x = stream.upload(values, 2);
  const auto sum = Graph::Reducer::sum;
  const auto blocks = graph.sample_blocks(batch, Ids{-1, -1});
  DeviceRows h = stream.index_select(x, blocks.front().source_ids);
  for (const SampledBlock& block : blocks) h = block.graph.aggregate(h, sum);
  const DeviceRows whole = graph.aggregate(graph.aggregate(x, sum), sum);
  EXPECT_EQ(stream.download(h), stream.download(stream.index_select(whole, batch)));
}

TEST_F(GraphSampling, EachLayerHasItsOwnFanOutAndDraws) {
  const auto blocks = graph.sample_blocks(batch.first(1), Ids{2, 6, 6});
  ASSERT_EQ(blocks.size(), 3U);
  EXPECT_EQ(std::ranges::max(degrees(blocks[0])), 2);
  EXPECT_EQ(degrees(blocks[2]), Ids{6});
  EXPECT_EQ(stream.download_ids(blocks[0].destination_ids),
            stream.download_ids(blocks[1].source_ids));
  Ids of_first_node = edges_of(blocks[1]);
  of_first_node.resize(6);
  EXPECT_NE(of_first_node, edges_of(blocks[2]));
}

TEST_F(GraphSampling, ABipartiteGraphKeepsItsEndsApart) {
  const Graph bipartite(Ids{1, 0, 1}, Ids{4, 2, 2}, 2, 5, stream);
  const DeviceRows items = stream.upload_ids(Ids{4, 3});
  const SampledBlock block = bipartite.sample_neighbors(items, 2, {.include_destinations = false});
  EXPECT_EQ(stream.download_ids(block.source_ids), Ids{1});
  EXPECT_EQ(degrees(block), (Ids{1, 0}));
  EXPECT_REFUSED(bipartite.sample_neighbors(items, 2), "include_destinations");
  EXPECT_REFUSED(bipartite.sample_blocks(items, Ids{2}), "2 sources but 5 destinations");
}

TEST_F(GraphSampling, BadArgumentsAreRefused) {
  const DeviceRows floats = stream.upload(Floats{1, 2}, 1);
  EXPECT_REFUSED(graph.sample_neighbors(stream.upload_ids(Ids{30}), 1), "invalid node id 30");
  EXPECT_REFUSED(graph.sample_neighbors(floats, 1), "int32 or int64, not float32");
  EXPECT_REFUSED(graph.sample_neighbors(batch, -2), "not -2");
  EXPECT_REFUSED(graph.sample_neighbors(batch, 1, {.weights = floats}), "435 rows");
  EXPECT_REFUSED(graph.sample_neighbors(batch, 1, {.excluded_edges = stream.upload_ids(Ids{435})}),
                 "invalid excluded edge id 435");
  EXPECT_REFUSED(graph.sample_blocks(batch, Ids{}), "at least one layer");
  EXPECT_REFUSED(stream.index_select(floats, graph.sample_neighbors(batch, 1).source_ids),
                 "invalid row id 29");
}

}  // namespace
}  // namespace tanglewood::graph_tests
