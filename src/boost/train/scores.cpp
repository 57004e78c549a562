#include "boost/train/scores.h"

#include "boost/learner/partition/leaves.h"
#include "boost/linear/leaves.h"
#include "boost/train/scores.kernel.h"
#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

void rescale(Queue& queue, Span<Real> scores, double factor, double shift) {
  if (factor == 1 && shift == 0) return;
  launch<Rescale>(queue, {scores.size(), real(factor), real(shift)}, scores);
}

ScoreUpdater::ScoreUpdater(Queue& queue, std::shared_ptr<const Dataset> data, u32 outputs,
                           u64 window_bytes)
    : queue_(&queue),
      data_(std::move(data)),
      table_(data_->table(queue, window_bytes)),
      outputs_(outputs),
      scores_(queue.allocate<Real>(u64{outputs} * data_->rows())) {
  const std::vector<double>& initial = data_->targets().init_scores;
  if (initial.empty()) {
    fill_zero(queue, scores_);
  } else if (initial.size() == scores_.size()) {
    queue.write(scores_.as<double>(), initial.data());
  } else {
    fail("Number of class for initial score error: init_score has ", initial.size(), " values for ",
         data_->rows(), " rows of ", outputs, " outputs");
  }
}

Span<Real> ScoreUpdater::scores(u32 output) const {
  return scores_.subspan(u64{output} * data_->rows(), data_->rows());
}

void ScoreUpdater::load_raw_values() {
  if (!data_->raw_values().are_kept()) {
    fail("linear_tree needs the raw values, which this data set has not kept: construct it, and ",
         "any reference of it, with linear_tree=true");
  }
  raw_values_.emplace(*queue_, data_->raw_values());
}

const DeviceRawValues& ScoreUpdater::raw_values() const {
  if (!raw_values_) fail("the model has linear trees, so the parameters need linear_tree=true");
  return *raw_values_;
}

void ScoreUpdater::add(const Tree& tree, u32 output) {
  if (tree.splits.empty() && !tree.is_linear()) {
    return rescale(*queue_, scores(output), 1, tree.leaves.front().value);
  }
  const auto leaves = queue_->allocate<u32>(table_->rows);
  assign_row_leaves(*queue_, *table_, tree, {}, leaves);
  add(tree, output, leaves);
}

void ScoreUpdater::add(const Tree& tree, u32 output, Span<const u32> leaves) {
  if (!tree.is_linear()) return add_leaf_values(*queue_, tree, leaves, scores(output));
  LinearLeaves(*queue_, {&tree, 1}, 1)
      .add_to_scores(*queue_, raw_values().rows, leaves, scores(output));
}

Array<Real> ScoreUpdater::copy_of_scores() const {
  return enlarged(*queue_, scores_, scores_.size());
}

void ScoreUpdater::prepare_metrics(const Parameters& parameters) {
  if (has_current_metrics()) return;
  metrics_ = Metrics(*queue_, parameters, data_->targets(), outputs_);
  metrics_revision_ = data_->revision();
}

Array<ExactSum> ScoreUpdater::queue_metric_sums(const Parameters& parameters, Link link) {
  prepare_metrics(parameters);
  return metrics_->queue_sums(scores_, link);
}

std::vector<MetricValue> ScoreUpdater::metric_values(std::span<const ExactSum> sums) const {
  std::vector<MetricValue> results;
  for (const double value : metrics_->values(sums)) {
    results.push_back({metrics_->names()[results.size()], value});
  }
  return results;
}

std::vector<double> ScoreUpdater::predictions(Link link) const {
  if (link.kind == link_identity) return queue_->download(scores_.as<double>());
  const Array<Real> linked = copy_of_scores();
  apply_link(*queue_, link, linked, ScoreOrder::by_output);
  return queue_->download(linked.as<double>());
}

}  // namespace tanglewood::boost
