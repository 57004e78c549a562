#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "graph_support.h"

namespace tanglewood::graph_tests {
namespace {

using enum Graph::Op;
using enum Graph::Reducer;
using enum Graph::Target;

TEST(GraphOps, TheReleasedCallsGiveTheReleasedValues) {
  const Graph graph(Ids{0, 1, 2}, Ids{2, 2, 0}, 3, test_device());
  const DeviceRows x = graph.upload(Floats{1, 2, 3, -4, 5, 6}, 2);
  const DeviceRows weights = graph.upload(Floats{2, -1, 3}, 1);
  EXPECT_EQ(graph.download(graph.gather(x, sum)), (Floats{5, 6, 0, 0, 4, -2}));
  EXPECT_EQ(graph.download(graph.gather(x, mean)), (Floats{5, 6, 0, 0, 2, -1}));
  EXPECT_EQ(graph.download(graph.gather(x, min)), (Floats{5, 6, 0, 0, 1, -4}));
  EXPECT_EQ(graph.download(graph.gather(x, weights, sum)), (Floats{15, 18, 0, 0, -1, 8}));
  EXPECT_EQ(graph.download(graph.gather(x, weights, max)), (Floats{15, 18, 0, 0, 2, 4}));
  EXPECT_EQ(graph.download(graph.dot(x, x)), (Floats{17, -9, 17}));
  EXPECT_EQ(graph.download(graph.softmax(graph.upload(Floats{7, 7, 1}, 1))), (Floats{.5, .5, 1}));
}

TEST(GraphOps, AGraphDescribesItself) {
  const DeviceStream stream(test_device());
  const Graph graph(Ids{3, 0, 0}, Ids{1, 1, 0}, 4, 3, stream);
  EXPECT_EQ((std::array{graph.num_sources(), graph.num_destinations(), graph.num_edges()}),
            (std::array<std::size_t, 3>{4, 3, 3}));
  EXPECT_EQ(stream.download_ids(graph.sources()), (Ids{3, 0, 0}));
  EXPECT_EQ(stream.download_ids(graph.destinations()), (Ids{1, 1, 0}));
  EXPECT_EQ(stream.download_ids(graph.in_degrees()), (Ids{1, 2, 0}));
  EXPECT_EQ(stream.download_ids(graph.reversed().in_degrees()), (Ids{2, 0, 0, 1}));
}

TEST(GraphOps, AGraphWithoutEdgesGivesZeros) {
  const DeviceStream stream(test_device());
  const Graph graph(Ids{}, Ids{}, 1, 2, stream);
  const DeviceRows x = stream.upload(Floats{5}, 1);
  const DeviceRows y = stream.upload(Floats{5, 6}, 1);
  const DeviceRows none = stream.upload(Floats{}, 1);
  EXPECT_EQ(stream.download(graph.aggregate(x, none, mean)), (Floats{0, 0}));
  EXPECT_EQ(stream.download(graph.aggregate_edges(none, max)), (Floats{0, 0}));
  EXPECT_EQ(stream.download(graph.attention(x, x, y)), (Floats{0, 0}));
  EXPECT_EQ(graph.softmax(graph.dot(x, y)).rows(), 0U);
}

TEST(GraphOps, WhatDoesNotFitIsRefusedByName) {
  const DeviceStream stream(test_device());
  EXPECT_REFUSED(Graph(Ids{0}, Ids{3}, 3, test_device()), "invalid destination node id 3");
  EXPECT_REFUSED(Graph(Ids{-1}, Ids{0}, 2, 5, stream), "invalid source node id -1");
  EXPECT_REFUSED(Graph(Ids{2}, Ids{4}, 2, 5, stream), "invalid source node id 2");
  EXPECT_REFUSED(Graph(Ids{0}, Ids{}, 3, 3, stream), "1 sources but 0 destinations");
  EXPECT_REFUSED(Graph(Ids{}, Ids{}, -1, 3, stream), "number of nodes");

  const Graph graph(Ids{0, 1, 1, 0}, Ids{2, 2, 0, 1}, 2, 3, stream);
  const auto zeros = [&](std::size_t rows, std::size_t width, DataType type = DataType::float32) {
    return stream.upload(Floats(rows * width), width, type);
  };
  const DeviceRows u = zeros(2, 6);
  const DeviceRows v = zeros(3, 6);
  const DeviceRows ids = stream.upload_ids(Ids{0, 1, 2, 0});
  EXPECT_REFUSED(graph.aggregate(v, sum), "aggregate: expected a row of features for each of 2");
  EXPECT_REFUSED(graph.aggregate(v, max), "for each of 2 source nodes");
  EXPECT_REFUSED(graph.aggregate(u, zeros(3, 1), sum), "for each of 4 edges");
  EXPECT_REFUSED(graph.aggregate(u, zeros(4, 4), sum), "into 4 heads");
  EXPECT_REFUSED(graph.aggregate(u, zeros(4, 12), sum), "into 12 heads");
  EXPECT_REFUSED(graph.aggregate(u, zeros(4, 1, DataType::float16), sum), "not float16");
  EXPECT_REFUSED(graph.aggregate(u, zeros(4, 1, DataType::float16), min), "not float16");
  EXPECT_REFUSED(graph.aggregate(u, Graph::Reducer{9}), "9 is not a Graph::Reducer");
  EXPECT_REFUSED(graph.aggregate_edges(ids, sum), "floating-point type, not int64");
  EXPECT_REFUSED(graph.spmm(add, u, zeros(4, 4), sum), "spmm: rows of 6 values");
  EXPECT_REFUSED(graph.sddmm(add, source, u, edge, v), "sddmm: expected a row");
  EXPECT_REFUSED(graph.dot(u, zeros(3, 5)), "not 3 of 5");
  EXPECT_REFUSED(graph.dot(u, v, 0), "into 0 heads");
  EXPECT_REFUSED(graph.softmax(v), "for each of 4 edges");
  EXPECT_REFUSED(graph.attention(u, zeros(2, 2), zeros(3, 3)), "the destinations' scores");
  EXPECT_REFUSED(graph.attention(u, zeros(2, 4), zeros(3, 4)), "into 4 heads");
  EXPECT_REFUSED(graph.attention(v, u, v), "for each of 2 source nodes");
  EXPECT_REFUSED(graph.attention(u, zeros(2, 6, DataType::float16), v), "not float16");
  EXPECT_REFUSED(graph.attention(u, u, v, NAN), "slope");
  EXPECT_REFUSED(EdgeTypes(graph, ids, 2), "invalid edge type 2");
  EXPECT_REFUSED(EdgeTypes(graph, ids.first(3), 3), "3 types for 4 edges");
  const EdgeTypes types(graph, ids, 3);
  EXPECT_REFUSED(types.linear(u, zeros(3, 7)), "cannot have 6 rows");
  EXPECT_REFUSED(types.linear(u, zeros(2, 6)), "the matrices must have 3 rows");
  EXPECT_REFUSED(types.linear(u, v, 4), "into 4 blocks");
}

constexpr std::size_t sources = 23;
constexpr std::size_t destinations = 11;
constexpr std::size_t edges = 400;

/// Values on the device and on the host.
struct Matrix {
  /// The value that applies to `column` of a row of `width` values.
  [[nodiscard]] double at(std::size_t row, std::size_t column, std::size_t width = 0) const {
    const std::size_t own = rows.width();
    return values[row * own + (width == 0 ? column : column / (width / own))];
  }

  DeviceRows rows;
  Floats values;
};

/// For each value of a result, the terms that it reduces.
using Terms = std::vector<std::vector<double>>;
using Term = std::function<double(std::size_t edge, std::size_t column)>;

double apply(Graph::Op op, double a, double b) {
  return op == add ? a + b : op == sub ? a - b : op == mul ? a * b : a / b;
}

/// A bipartite graph, whose first destination has a long row and whose last has no edge.
class EachType : public testing::TestWithParam<DataType> {
 protected:
  void SetUp() override {
    if (!stream.supports(GetParam())) GTEST_SKIP() << stream.device() << " has no float64";
  }

  Ids random_ids(std::size_t bound, std::size_t one_in) {
    Ids ids(edges);
    for (auto& id : ids) id = random() % one_in == 0 ? std::int64_t(random() % bound) : 0;
    return ids;
  }

  /// Odd eighths between -2 and 2, which every type holds, and which can divide.
  Matrix matrix(std::size_t rows, std::size_t width) {
    Floats values(rows * width);
    for (float& value : values) value = float(random() % 16) / 4 - 1.875F;
    return {stream.upload(values, width, GetParam()), values};
  }

  static Terms terms(const Ids& row_of, std::size_t rows, std::size_t width, const Term& term) {
    Terms all(rows * width);
    for (std::size_t e = 0; e < edges; ++e) {
      const std::size_t row = row_of.empty() ? e : row_of[e];
      for (std::size_t k = 0; k < width; ++k) all[row * width + k].push_back(term(e, k));
    }
    return all;
  }
  Terms by_node(std::size_t width, const Term& term) {
    return terms(dst, destinations, width, term);
  }
  static Terms by_edge(std::size_t width, const Term& term) {
    return terms({}, edges, width, term);
  }

  Term softmax(std::size_t heads, const Term& score) {
    std::vector<double> totals(destinations * heads);
    for (std::size_t i = 0; i < edges * heads; ++i) {
      totals[dst[i / heads] * heads + i % heads] += std::exp(score(i / heads, i % heads));
    }
    return [=, this](auto e, auto h) { return std::exp(score(e, h)) / totals[dst[e] * heads + h]; };
  }

  /// The bound is relative to the sum of the terms' magnitudes.
  void expect(const DeviceRows& actual, const Terms& expected, Graph::Reducer reducer = sum) {
    const double tolerance = std::array{0x1p-10, 0x1p-7, 3e-5, 1e-13}.at(std::size_t(GetParam()));
    const double min_scale = GetParam() == DataType::float16 ? 0x1p-14 : 0;
    ASSERT_EQ(actual.type(), GetParam());
    const std::vector<double> values = stream.download_doubles(actual);
    ASSERT_EQ(values.size(), expected.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      double wanted = 0;
      double scale = 0;
      for (const double term : expected[i]) {
        const double divisor = reducer == mean ? double(expected[i].size()) : 1;
        wanted += term / divisor;
        scale += std::abs(term) / divisor;
      }
      if ((reducer == max || reducer == min) && !expected[i].empty()) {
        wanted = reducer == max ? std::ranges::max(expected[i]) : std::ranges::min(expected[i]);
        scale = std::abs(wanted);
      }
      ASSERT_NEAR(values[i], wanted, tolerance * std::max(scale, min_scale)) << "value " << i;
    }
  }

  std::mt19937 random{1};
  const DeviceStream stream{test_device()};
  const Ids src = random_ids(sources, 1);
  const Ids dst = random_ids(destinations - 1, 3);
  const Graph graph{src, dst, sources, destinations, stream};
};

TEST_P(EachType, Aggregate) {
  const Matrix x = matrix(sources, 12);
  const Matrix m = matrix(edges, 5);
  for (const auto reducer : {sum, mean, max, min}) {
    expect(graph.aggregate(x.rows, reducer),
           by_node(12, [&](auto e, auto k) { return x.at(src[e], k); }), reducer);
    expect(graph.aggregate_edges(m.rows, reducer),
           by_node(5, [&](auto e, auto k) { return m.at(e, k); }), reducer);
    for (const std::size_t heads : {1, 3, 6, 12}) {
      const Matrix w = matrix(edges, heads);
      const auto message = [&](auto e, auto k) { return x.at(src[e], k) * w.at(e, k, 12); };
      expect(graph.aggregate(x.rows, w.rows, reducer), by_node(12, message), reducer);
    }
  }
}

TEST_P(EachType, AggregateOverTheReversedGraph) {
  const Matrix y = matrix(destinations, 8);
  const Matrix w = matrix(edges, 2);
  const auto message = [&](auto e, auto k) { return y.at(dst[e], k) * w.at(e, k, 8); };
  expect(graph.reversed().aggregate(y.rows, w.rows, sum), terms(src, sources, 8, message));
}

TEST_P(EachType, SpmmAndSddmm) {
  for (const auto& [left, right] : {std::pair{8, 8}, {8, 2}, {2, 8}, {1, 8}}) {
    const Matrix u = matrix(sources, left);
    const Matrix v = matrix(destinations, right);
    const Matrix w = matrix(edges, right);
    for (const auto op : {add, sub, mul, Graph::Op::div}) {
      const Term message = [&](auto e, auto k) {
        return apply(op, u.at(src[e], k, 8), w.at(e, k, 8));
      };
      for (const auto reducer : {sum, mean, max, min}) {
        expect(graph.spmm(op, u.rows, w.rows, reducer), by_node(8, message), reducer);
      }
      expect(graph.sddmm(op, source, u.rows, edge, w.rows), by_edge(8, message));
      expect(graph.sddmm(op, destination, v.rows, source, u.rows), by_edge(8, [&](auto e, auto k) {
               return apply(op, v.at(dst[e], k, 8), u.at(src[e], k, 8));
             }));
    }
  }
}

TEST_P(EachType, DotForEachHead) {
  const Matrix u = matrix(sources, 15);
  const Matrix v = matrix(destinations, 15);
  Terms products(edges * 3);
  for (std::size_t i = 0; i < edges * 15; ++i) {
    products[i / 5].push_back(u.at(src[i / 15], i % 15) * v.at(dst[i / 15], i % 15));
  }
  expect(graph.dot(u.rows, v.rows, 3), products);
}

TEST_P(EachType, Softmax) {
  const Matrix s = matrix(edges, 3);
  expect(graph.softmax(s.rows), by_edge(3, softmax(3, [&](auto e, auto h) { return s.at(e, h); })));
}

TEST_P(EachType, Attention) {
  const Matrix x = matrix(sources, 10);
  const Matrix left = matrix(sources, 2);
  const Matrix right = matrix(destinations, 2);
  const Term weight = softmax(2, [&](auto e, auto h) {
    const double score = left.at(src[e], h) + right.at(dst[e], h);
    return score > 0 ? score : score / 2;
  });
  const Terms expected =
      by_node(10, [&](auto e, auto k) { return weight(e, k / 5) * x.at(src[e], k); });
  expect(graph.attention(x.rows, left.rows, right.rows, 0.5), expected);
  if (GetParam() == DataType::float64) return;
  expect(
      graph.attention(x.rows, stream.upload(left.values, 2), stream.upload(right.values, 2), 0.5),
      expected);
}

TEST_P(EachType, TypedProducts) {
  const Ids type = random_ids(3, 1);
  const EdgeTypes types(graph, stream.upload_ids(type), 4);
  const Matrix x = matrix(sources, 6);
  for (const std::size_t blocks : {1, 2}) {
    const Matrix w = matrix(4, 30);  // each input feeds 5 outputs
    Terms products(edges * blocks * 5);
    for (std::size_t e = 0; e < edges; ++e) {
      for (std::size_t i = 0; i < 30; ++i) {
        const std::size_t block = i * blocks / 30;
        products[(e * blocks + block) * 5 + i % 5].push_back(x.at(src[e], i / 5) *
                                                             w.at(type[e], i));
      }
    }
    expect(types.linear(x.rows, w.rows, blocks), products);
  }
}

TEST_P(EachType, EveryOpWritesToOut) {
  const DeviceRows u = matrix(sources, 4).rows;
  const DeviceRows v = matrix(destinations, 4).rows;
  const DeviceRows w = matrix(edges, 4).rows;
  const DeviceRows matrices = matrix(2, 8).rows;
  const EdgeTypes types(graph, stream.upload_ids(random_ids(2, 1)), 2);
  using Out = const OptionalRows&;
  const std::vector<std::function<DeviceRows(Out)>> ops{
      [&](Out out) { return graph.aggregate(u, mean, out); },
      [&](Out out) { return graph.aggregate(u, w, max, out); },
      [&](Out out) { return graph.aggregate_edges(w, sum, out); },
      [&](Out out) { return graph.spmm(sub, u, w, min, out); },
      [&](Out out) { return graph.sddmm(add, source, u, destination, v, out); },
      [&](Out out) { return graph.dot(u, v, 2, out); },
      [&](Out out) { return graph.softmax(w, out); },
      [&](Out out) { return graph.attention(u, u, v, 0.2, out); },
      [&](Out out) { return types.linear(u, matrices, 1, out); },
      [&](Out out) { return stream.index_select(u, graph.sources(), out); }};
  for (const auto& op : ops) {
    const DeviceRows fresh = op({});
    const DeviceRows out = matrix(fresh.rows(), fresh.width()).rows;
    op(out);
    EXPECT_EQ(stream.download_bytes(out), stream.download_bytes(fresh));
    EXPECT_REFUSED(op(out.first(1)), "`out` must have");
  }
}

std::string type_name(const testing::TestParamInfo<DataType>& each) {
  return std::array{"float16", "bfloat16", "float32", "float64"}.at(std::size_t(each.param));
}

INSTANTIATE_TEST_SUITE_P(GraphOps, EachType,
                         testing::Values(DataType::float16, DataType::bfloat16, DataType::float32,
                                         DataType::float64),
                         type_name);

}  // namespace
}  // namespace tanglewood::graph_tests
