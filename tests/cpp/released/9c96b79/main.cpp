// Averages noisy readings over a ring, then learns the clean signal from the averages.
// Usage: example [DEVICE]
#include <tanglewood/boost.h>
#include <tanglewood/graph.h>

#include <cmath>
#include <iostream>
#include <random>

namespace {

constexpr std::int64_t nodes = 2000;

std::vector<float> smoothed(const std::vector<float>& readings, const std::string& device) {
  std::vector<std::int64_t> sources;
  std::vector<std::int64_t> destinations;
  for (std::int64_t node = 0; node < nodes; ++node) {
    for (std::int64_t step = -8; step <= 8; ++step) {
      sources.push_back((node + step + nodes) % nodes);
      destinations.push_back(node);
    }
  }
  const tanglewood::Graph ring(sources, destinations, nodes, device);
  return ring.download(ring.gather(ring.upload(readings, 1), tanglewood::Graph::Reducer::mean));
}

double mean_squared_error(const std::string& device) {
  std::mt19937 random(std::random_device{}());
  std::normal_distribution<float> noise;
  std::vector<float> signal;
  std::vector<float> readings;
  for (std::int64_t node = 0; node < nodes; ++node) {
    signal.push_back(std::sin(float(node) / 100));
    readings.push_back(signal.back() + noise(random));
  }
  const std::vector<float> features = smoothed(readings, device);
  const tanglewood::Table table{std::span(features), 1};
  const tanglewood::BoostParameters parameters{{"device", device}, {"verbosity", "-1"}};
  const auto model = tanglewood::BoostedModel::train({table, signal}, parameters);
  const std::vector<double> predictions = model.predict(table, parameters);
  double total = 0;
  for (std::size_t i = 0; i < signal.size(); ++i) total += std::pow(predictions[i] - signal[i], 2);
  return total / nodes;
}

}  // namespace

int main(int count, char** arguments) try {
  const double error = mean_squared_error(count > 1 ? arguments[1] : "cpu");
  std::cout << "mean squared error " << error << ", from 1 in the readings\n";
  return error < 0.2 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
