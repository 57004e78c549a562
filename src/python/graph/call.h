// What the bindings of the ops share: tensors as matrices, and one call's queue.
#pragma once

#include <optional>
#include <vector>

#include "graph/ops/features.h"
#include "python/graph/relation.h"

namespace tanglewood::python {

using Shape = std::vector<std::size_t>;

/// A tensor as a matrix, with all dimensions after the first taken as one.
struct Matrix : graph::Features {
  explicit Matrix(Tensor from) : Features{from}, tensor(std::move(from)) {
    if (!tensor.object.is_valid()) return;
    if (tensor.shape.empty())
      fail<graph::GraphError>("features need a first dimension, with their rows");
    rows = tensor.shape[0];
    width = 1;
    for (const std::size_t extent : row_shape()) {
      const i64 values = i64{width} * graph::checked_count(i64(extent), "values in a row");
      width = graph::checked_count(values, "values in a row");
    }
  }

  [[nodiscard]] Shape row_shape() const {
    if (tensor.shape.empty()) fail<graph::GraphError>("expected a tensor of features, not None");
    return {tensor.shape.begin() + 1, tensor.shape.end()};
  }
  [[nodiscard]] TensorResult object() const { return tensor.object; }

  Tensor tensor;
};

struct Call : TorchQueue {
  explicit Call(const TorchDevice& device) : TorchQueue(device, {}) {}

  Matrix in(nb::handle tensor) { return Matrix(view(tensor)); }
  Matrix out(std::size_t rows, Shape shape, Scalar type) {
    shape.insert(shape.begin(), rows);
    return Matrix(empty(std::move(shape), type));
  }
  Matrix like(const Matrix& model) { return out(model.rows, model.row_shape(), model.type); }
  Matrix as_one_row(nb::handle tensor) {
    Tensor values = view(tensor);
    values.shape = {1, values.size()};
    return Matrix(std::move(values));
  }

  /// Other threads may run meanwhile, such as a loader's. On a GPU the work is only queued.
  template <class Work>
  void run(const Work& work) {
    std::optional<nb::gil_scoped_release> released;
    if (device().description.capabilities.runs_cpu_loops) released.emplace();
    work(static_cast<Queue&>(*this));
  }
};

}  // namespace tanglewood::python
