#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "boost/linear/leaves.h"
#include "boost/model/model.h"
#include "boost/predict/forest.h"
#include "runtime/fork_safe_mutex.h"

namespace tanglewood::boost {

struct CodedForest;
class Explainer;
class InteractionExplainer;

/// `used_contribution` leaves out the features that no tree splits on.
enum class PredictType : u8 {
  prediction,
  raw_score,
  leaf,
  contribution,
  used_contribution,
  interaction
};

inline bool explains(PredictType type) { return type >= PredictType::contribution; }

/// A table on the host, as [row][column], of `leaves` or else of `values`.
struct Predictions {
  u64 rows = 0;
  u64 columns = 0;
  std::unique_ptr<double[]> values{};
  std::unique_ptr<i32[]> leaves{};
  std::vector<u32> features{};  // those that `used_contribution` has, in rising order
};

/// Some rounds of a model, made ready for one device. Any number of threads may use it at once,
/// each with a queue of its own on that device.
class Predictor {
 public:
  Predictor(std::shared_ptr<Queue> queue, const Model& model, Rounds rounds);
  /// Prepares nothing, and reads the model, which must not change meanwhile. It gives scores and
  /// leaves on the CPU, without an early stop.
  Predictor(const Model& model, Rounds rounds);
  ~Predictor();

  /// Whether it is what the constructor would make of these and the same model.
  [[nodiscard]] bool serves(const Queue& queue, Rounds rounds) const;

  /// The results that wait on the device take a small part of `budget` bytes.
  Predictions predict(Queue& queue, const Matrix& matrix, PredictType type, EarlyStop stop,
                      u64 budget = UINT64_MAX);

 private:
  void predict_rows(Queue& queue, const MatrixChunk& rows, PredictType type, EarlyStop stop,
                    Buffer to);
  void traverse(Queue& queue, const MatrixChunk& rows, ForestOutputs results, EarlyStop stop);
  const CodedForest* coded();
  const Explainer& explainer();
  const InteractionExplainer& interaction_explainer();

  Rounds rounds_;
  std::span<const Tree> trees_;
  std::vector<Tree> own_trees_;
  u32 outputs_;
  Link link_;
  bool averages_;
  u32 features_;
  /// Builds the members below, each on first use, and is waited for before other queues read them.
  std::shared_ptr<Queue> setup_queue_;
  ForkSafeMutex setup_mutex_;
  std::optional<Forest> forest_;
  std::optional<LinearLeaves> linear_;  // if some tree is linear
  std::optional<std::unique_ptr<CodedForest>> coded_;
  std::unique_ptr<Explainer> explainer_;
  std::unique_ptr<InteractionExplainer> interaction_explainer_;
};

}  // namespace tanglewood::boost
