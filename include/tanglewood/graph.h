// Message passing. Everything here throws `tanglewood::Error` on bad input.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "tanglewood/error.h"

namespace tanglewood {

/// A row of floats for each node or edge, on a graph's device. It never changes.
class TANGLEWOOD_API DeviceRows {
 public:
  [[nodiscard]] std::size_t rows() const;
  [[nodiscard]] std::size_t width() const;

 private:
  friend class Graph;
  struct State;
  explicit DeviceRows(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

/// A directed graph on one device. Copies share it. One thread uses it and its copies at a time.
class TANGLEWOOD_API Graph {
 public:
  enum class Reducer : std::uint8_t { sum, mean, max, min };

  /// Edge i leads from `sources[i]` to `destinations[i]`. `device` is "cpu", "gpu", "cuda",
  /// "metal" or "xpu", perhaps with an index, as in "cuda:1".
  Graph(std::span<const std::int64_t> sources, std::span<const std::int64_t> destinations,
        std::int64_t nodes, std::string_view device = "cpu");

  /// Copies values, row after row, to the device.
  [[nodiscard]] DeviceRows upload(std::span<const float> values, std::size_t width) const;
  /// Waits for the work queued so far, and copies to the host.
  [[nodiscard]] std::vector<float> download(const DeviceRows& rows) const;

  /// For each node, reduces the rows of the sources of its in-edges. It gives 0 without any.
  [[nodiscard]] DeviceRows gather(const DeviceRows& of_nodes, Reducer reducer) const;
  /// The same, with each message multiplied by its edge's weight. `weights` has one column.
  [[nodiscard]] DeviceRows gather(const DeviceRows& of_nodes, const DeviceRows& weights,
                                  Reducer reducer) const;
  /// For each edge, the dot product of the rows at its two ends.
  [[nodiscard]] DeviceRows dot(const DeviceRows& of_sources,
                               const DeviceRows& of_destinations) const;
  /// The softmax of each column over the in-edges of each node.
  [[nodiscard]] DeviceRows softmax(const DeviceRows& of_edges) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tanglewood
