// Finds the two communities of a random graph from noisy features: first with two layers over the
// whole graph, and then for a batch of nodes with two layers over sampled blocks.
// Usage: graph [DEVICE]
#include <tanglewood/graph.h>

#include <array>
#include <iostream>
#include <numeric>
#include <random>

namespace {

using tanglewood::DeviceRows;
using tanglewood::DeviceStream;
using tanglewood::Graph;

constexpr std::int64_t nodes = 4000;
constexpr std::int64_t batch_size = 500;

/// Even nodes are one community and odd nodes the other. Nine in ten edges stay within one.
Graph communities(const DeviceStream& stream, std::mt19937& random) {
  std::uniform_int_distribution<std::int64_t> pair(0, nodes / 2 - 1);
  std::vector<std::int64_t> sources;
  std::vector<std::int64_t> destinations;
  for (std::int64_t node = 0; node < nodes; ++node) {
    for (int edge = 0; edge < 20; ++edge) {
      sources.push_back(2 * pair(random) + (node + (edge < 2 ? 1 : 0)) % 2);
      destinations.push_back(node);
    }
  }
  return {sources, destinations, nodes, nodes, stream};
}

/// Row i is the score of node i, which should be positive if i is odd.
double accuracy(const std::vector<float>& scores) {
  double right = 0;
  for (std::size_t i = 0; i < scores.size(); ++i) right += (scores[i] > 0) == (i % 2 == 1) ? 1 : 0;
  return right / double(scores.size());
}

}  // namespace

int main(int count, char** arguments) try {
  const DeviceStream stream(count > 1 ? arguments[1] : "cpu");
  std::mt19937 random(1);
  const Graph graph = communities(stream, random);

  std::normal_distribution<float> noise(0, 3);
  std::vector<float> readings(nodes);
  for (std::int64_t i = 0; i < nodes; ++i)
    readings[i] = (i % 2 == 1 ? 1.0F : -1.0F) + noise(random);
  const DeviceRows x = stream.upload(readings, 1, tanglewood::DataType::float16);

  const DeviceRows hidden = graph.aggregate(x, Graph::Reducer::mean);
  const double whole = accuracy(stream.download(graph.aggregate(hidden, Graph::Reducer::mean)));

  std::vector<std::int64_t> batch(batch_size);
  std::iota(batch.begin(), batch.end(), 0);
  const std::array<std::int64_t, 2> fanouts{10, 10};
  const auto blocks = graph.sample_blocks(stream.upload_ids(batch), fanouts, {.seed = 7});
  DeviceRows h = stream.index_select(x, blocks.front().source_ids);
  for (const auto& block : blocks) h = block.graph.aggregate(h, Graph::Reducer::mean);
  const double sampled = accuracy(stream.download(h));

  std::cout << "accuracy on " << stream.device() << ": " << accuracy(readings) << " from features, "
            << whole << " over the whole graph, " << sampled << " over sampled blocks\n";
  return whole > 0.97 && sampled > 0.9 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
