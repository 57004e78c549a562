#include "boost/predict/predictor.h"

#include <algorithm>

#include "boost/predict/coded_forest.h"
#include "boost/predict/interactions.h"
#include "boost/predict/shap.h"
#include "boost/train/scores.h"
#include "kernel/fill.h"

namespace tanglewood::boost {
namespace {

/// Fewer rows than this do not amortise the coding of a whole block.
constexpr u32 min_rows_to_code = 32;

MatrixChunk slice_of(MatrixChunk chunk, u32 first, u32 count) {
  chunk.first_row += first;
  chunk.shape.rows = count;
  if (chunk.shape.is_sparse != 0) {
    chunk.offsets = chunk.offsets.subspan(first, count + 1);
  } else {
    chunk.shape.origin += first * chunk.shape.row_stride;
  }
  return chunk;
}

/// How many rows to predict at once: few enough to bound the device's memory and, on the CPU, the
/// time between polls.
u64 slice_rows(const Queue& queue, u64 row_bytes, u64 row_steps, u64 budget) {
  const u64 by_memory = std::min(u64{256} << 20, budget / 8) / row_bytes;
  if (!queue.capabilities().runs_cpu_loops) return std::max<u64>(by_memory, 1);
  const u64 by_time =
      std::max<u64>((u64{1} << 25) / (row_steps + 1), 64) * queue.thread_pool().size();
  return std::clamp<u64>(by_memory, 1, by_time);
}

}  // namespace

Predictor::Predictor(const Model& model, Rounds rounds)
    : rounds_(rounds),
      trees_(model.trees_of(rounds)),
      outputs_(model.loss.outputs),
      link_(model.loss.link()),
      averages_(model.averages),
      features_(model.features()) {}

Predictor::Predictor(std::shared_ptr<Queue> queue, const Model& model, Rounds rounds)
    : Predictor(model, rounds) {
  own_trees_.assign(trees_.begin(), trees_.end());
  trees_ = own_trees_;
  setup_queue_ = std::move(queue);
  forest_.emplace(*setup_queue_, trees_, outputs_);
  if (std::ranges::any_of(trees_, &Tree::is_linear))
    linear_.emplace(*setup_queue_, trees_, outputs_);
  setup_queue_->wait();
}

Predictor::~Predictor() = default;

bool Predictor::serves(const Queue& queue, Rounds rounds) const {
  return rounds == rounds_ && queue.device().backend == setup_queue_->device().backend &&
         queue.device().index == setup_queue_->device().index;
}

const CodedForest* Predictor::coded() {
  const std::lock_guard lock(setup_mutex_);
  if (!coded_) {
    std::optional<CodedForest> made = CodedForest::of(*setup_queue_, trees_);
    setup_queue_->wait();
    coded_ = made ? std::make_unique<CodedForest>(*std::move(made)) : nullptr;
  }
  return coded_->get();
}

const Explainer& Predictor::explainer() {
  const std::lock_guard lock(setup_mutex_);
  if (!explainer_) {
    const TourPlan plan(setup_queue_->capabilities(), trees_, outputs_, features_);
    auto made = std::make_unique<Explainer>(*setup_queue_, plan);
    setup_queue_->wait();
    explainer_ = std::move(made);
  }
  return *explainer_;
}

const InteractionExplainer& Predictor::interaction_explainer() {
  const std::lock_guard lock(setup_mutex_);
  if (!interaction_explainer_) {
    const TourPlan plan(setup_queue_->capabilities(), trees_, outputs_, features_);
    auto made = std::make_unique<InteractionExplainer>(*setup_queue_, trees_, plan);
    setup_queue_->wait();
    interaction_explainer_ = std::move(made);
  }
  return *interaction_explainer_;
}

void Predictor::traverse(Queue& queue, const MatrixChunk& rows, ForestOutputs results,
                         EarlyStop stop) {
  if (!forest_) {
    traverse_on_host(trees_, outputs_, rows, results);
  } else if (stop.every == 0 && rows.shape.rows >= min_rows_to_code && coded() != nullptr) {
    coded()->traverse(queue, *forest_, rows, results);
  } else {
    forest_->traverse(queue, rows, results, stop);
  }
}

void Predictor::predict_rows(Queue& queue, const MatrixChunk& rows, PredictType type,
                             EarlyStop stop, Buffer to) {
  const auto average = [&](Span<Real> sums) {
    const u32 rounds = u32(trees_.size() / outputs_);
    if (averages_ && rounds > 0) rescale(queue, sums, 1.0 / rounds, 0);
  };
  if (type == PredictType::interaction) {
    interaction_explainer().explain(queue, *forest_, rows, Span<Real>(to));
    return average(Span<Real>(to));
  }
  if (explains(type)) {
    explainer().explain(queue, *forest_, rows, type == PredictType::used_contribution,
                        Span<Real>(to));
    return average(Span<Real>(to));
  }
  const ForestOutputs results = type == PredictType::leaf ? ForestOutputs{.leaves = Span<i32>(to)}
                                                          : ForestOutputs{.scores = Span<Real>(to)};
  if (linear_ && type != PredictType::leaf) {
    const Array<i32> leaves = queue.allocate<i32>(rows.shape.rows * trees_.size());
    traverse(queue, rows, {.leaves = leaves}, {});
    fill_zero(queue, results.scores);
    linear_->add_to_scores(queue, rows, leaves.as<u32>(), results.scores, stop);
  } else {
    traverse(queue, rows, results, stop);
  }
  if (type != PredictType::prediction) return;
  average(results.scores);
  apply_link(queue, link_, results.scores, ScoreOrder::by_row);
}

Predictions Predictor::predict(Queue& queue, const Matrix& matrix, PredictType type, EarlyStop stop,
                               u64 budget) {
  if (linear_ && explains(type)) {
    fail("SHAP contributions are not implemented for linear trees (linear_tree=true)");
  }
  Predictions result{matrix.rows(), outputs_};
  if (type == PredictType::contribution) result.columns *= u64{features_} + 1;
  if (type == PredictType::interaction) {
    const u64 cells = (u64{features_} + 1) * (u64{features_} + 1);
    if (cells > (u64{1} << 44) / outputs_) {
      fail<OutOfMemory>("cannot hold the interactions of ", features_, " features");
    }
    result.columns *= cells;
  }
  if (type == PredictType::used_contribution) {
    result.features = explainer().used_features();
    result.columns *= result.features.size() + 1;
  }
  if (type == PredictType::leaf) result.columns = trees_.size();
  const u64 row_bytes = result.columns * (type == PredictType::leaf ? sizeof(i32) : sizeof(double));
  if (result.rows > 0 && row_bytes > (u64{1} << 48) / result.rows) {
    fail<OutOfMemory>("cannot hold predictions of ", result.rows, " rows by ", result.columns,
                      " columns");
  }
  std::byte* host = nullptr;
  if (type == PredictType::leaf) {
    result.leaves = std::make_unique_for_overwrite<i32[]>(result.rows * result.columns);
    host = reinterpret_cast<std::byte*>(result.leaves.get());
  } else {
    result.values = std::make_unique_for_overwrite<double[]>(result.rows * result.columns);
    host = reinterpret_cast<std::byte*>(result.values.get());
  }
  if (result.rows * row_bytes == 0) return result;

  // The CPU writes straight into the result. A GPU fills a window of rows before each wait.
  const bool in_place = queue.capabilities().runs_cpu_loops;
  u64 row_steps = 0;
  if (forest_) row_steps = explains(type) ? forest_->nodes.size() : forest_->row_steps();
  u64 scratch_bytes = linear_ ? sizeof(i32) * trees_.size() : 0;
  if (type == PredictType::interaction) scratch_bytes = interaction_explainer().row_bytes();
  const u64 max_rows =
      std::min(slice_rows(queue, row_bytes + scratch_bytes, row_steps, budget), result.rows);
  const Array<std::byte> scratch = queue.allocate<std::byte>(in_place ? 0 : max_rows * row_bytes);
  u64 filled = 0;
  matrix.for_each_chunk(queue, [&](const MatrixChunk& chunk) {
    for (u32 first = 0; first < chunk.shape.rows;) {
      const u32 count = u32(std::min<u64>(max_rows - filled, chunk.shape.rows - first));
      const Span<std::byte> window =
          in_place ? Span<std::byte>({host, 0, max_rows * row_bytes}) : Span<std::byte>(scratch);
      predict_rows(queue, slice_of(chunk, first, count), type, stop,
                   window.subspan(filled * row_bytes, count * row_bytes).buffer());
      first += count;
      filled += count;
      const bool is_last = chunk.first_row + first == result.rows;
      if (filled < max_rows && !is_last) continue;
      if (!in_place) queue.read(window.subspan(0, filled * row_bytes), host);
      host += std::exchange(filled, 0) * row_bytes;
    }
  });
  return result;
}

}  // namespace tanglewood::boost
