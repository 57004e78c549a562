#include "boost/predict/predictor.h"

#include <algorithm>

#include "boost/predict/coded_forest.h"
#include "boost/predict/shap.h"
#include "boost/train/scores.h"

namespace tanglewood::boost {
namespace {

/// Fewer rows than this do not repay the coding of a whole block.
constexpr u32 fewest_rows_to_code = 32;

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

/// How many rows to answer in one go: few enough to bound the device's memory and, on the CPU, the
/// time between polls.
u64 slice_rows(const Queue& queue, u64 row_bytes, u64 row_steps) {
  const u64 by_memory = (u64{256} << 20) / row_bytes;
  if (!queue.capabilities().runs_cpu_loops) return std::max<u64>(by_memory, 1);
  const u64 by_time =
      std::max<u64>((u64{1} << 25) / (row_steps + 1), 64) * queue.thread_pool().size();
  return std::clamp<u64>(by_memory, 1, by_time);
}

}  // namespace

Predictor::Predictor(std::shared_ptr<Queue> queue, const Model& model, Rounds rounds)
    : rounds_(rounds),
      trees_(model.trees_of(rounds).begin(), model.trees_of(rounds).end()),
      link_(model.loss.link()),
      averages_(model.averages),
      features_(model.features()),
      home_(std::move(queue)),
      forest_(*home_, trees_, model.loss.outputs) {
  home_->wait();
}

Predictor::~Predictor() = default;

bool Predictor::serves(const Queue& queue, Rounds rounds) const {
  return rounds == rounds_ && queue.device().backend == home_->device().backend &&
         queue.device().index == home_->device().index;
}

const CodedForest* Predictor::coded() {
  const std::lock_guard lock(home_mutex_);
  if (!coded_) {
    std::optional<CodedForest> made = CodedForest::of(*home_, trees_);
    home_->wait();
    coded_ = made ? std::make_unique<CodedForest>(*std::move(made)) : nullptr;
  }
  return coded_->get();
}

const Explainer& Predictor::explainer() {
  const std::lock_guard lock(home_mutex_);
  if (!explainer_) {
    auto made = std::make_unique<Explainer>(*home_, trees_, forest_.outputs, features_);
    home_->wait();
    explainer_ = std::move(made);
  }
  return *explainer_;
}

void Predictor::answer_rows(Queue& queue, const MatrixChunk& rows, PredictType answer,
                            EarlyStop stop, Buffer to) {
  if (answer == PredictType::contribution)
    return explainer().explain(queue, forest_, rows, Span<Real>(to));
  const Answers answers = answer == PredictType::leaf ? Answers{.leaves = Span<i32>(to)}
                                                      : Answers{.scores = Span<Real>(to)};
  const CodedForest* bytes =
      stop.every == 0 && rows.shape.rows >= fewest_rows_to_code ? coded() : nullptr;
  if (bytes != nullptr) {
    bytes->walk(queue, forest_, rows, answers);
  } else {
    forest_.walk(queue, rows, answers, stop);
  }
  if (answer != PredictType::prediction) return;
  if (averages_ && forest_.rounds > 0) rescale(queue, answers.scores, 1.0 / forest_.rounds, 0);
  apply_link(queue, link_, answers.scores, ScoreOrder::by_row);
}

Predictions Predictor::predict(Queue& queue, const Matrix& matrix, PredictType answer,
                               EarlyStop stop) {
  Predictions result{matrix.rows(), forest_.outputs};
  if (answer == PredictType::contribution) result.columns *= u64{features_} + 1;
  if (answer == PredictType::leaf) result.columns = trees_.size();
  const u64 row_bytes =
      result.columns * (answer == PredictType::leaf ? sizeof(i32) : sizeof(double));
  if (result.rows > 0 && row_bytes > (u64{1} << 48) / result.rows) {
    fail<OutOfMemory>("cannot hold predictions of ", result.rows, " rows by ", result.columns,
                      " columns");
  }
  std::byte* host = nullptr;
  if (answer == PredictType::leaf) {
    result.leaves = std::make_unique_for_overwrite<i32[]>(result.rows * result.columns);
    host = reinterpret_cast<std::byte*>(result.leaves.get());
  } else {
    result.values = std::make_unique_for_overwrite<double[]>(result.rows * result.columns);
    host = reinterpret_cast<std::byte*>(result.values.get());
  }
  if (result.rows * row_bytes == 0) return result;

  // The CPU writes straight into the result. A GPU fills a window of rows before each wait.
  const bool in_place = queue.capabilities().runs_cpu_loops;
  const u64 row_steps =
      answer == PredictType::contribution ? forest_.nodes.size() : forest_.row_steps();
  const u64 most = std::min(slice_rows(queue, row_bytes, row_steps), result.rows);
  const Array<std::byte> scratch = queue.allocate<std::byte>(in_place ? 0 : most * row_bytes);
  u64 filled = 0;
  matrix.for_each_chunk(queue, [&](const MatrixChunk& chunk) {
    for (u32 first = 0; first < chunk.shape.rows;) {
      const u32 count = u32(std::min<u64>(most - filled, chunk.shape.rows - first));
      const Span<std::byte> window =
          in_place ? Span<std::byte>({host, 0, most * row_bytes}) : Span<std::byte>(scratch);
      answer_rows(queue, slice_of(chunk, first, count), answer, stop,
                  window.subspan(filled * row_bytes, count * row_bytes).buffer());
      first += count;
      filled += count;
      const bool is_last = chunk.first_row + first == result.rows;
      if (filled < most && !is_last) continue;
      if (!in_place) queue.read(window.subspan(0, filled * row_bytes), host);
      host += std::exchange(filled, 0) * row_bytes;
    }
  });
  return result;
}

}  // namespace tanglewood::boost
