#include "boost/predict/shap.h"

#include <algorithm>

#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

Explainer::Explainer(Queue& queue, const TourPlan& plan)
    : largest_(plan.largest),
      points_(queue.upload(plan.points)),
      used_feature_of_(queue.upload(plan.used_feature_of)),
      expected_(queue.upload(plan.expected)),
      used_features_(plan.used_features),
      depths_(plan.depths) {
  for (const TourPlan::Batch& batch : plan.batches) {
    batches_.push_back({queue.upload(batch.tours), queue.upload(batch.steps)});
  }
}

void Explainer::explain(Queue& queue, const Forest& forest, const MatrixChunk& rows, bool only_used,
                        Span<Real> contributions) const {
  // With few rows a GPU divides each row's tours among threads. It interleaves their totals.
  const bool on_cpu = queue.capabilities().runs_cpu_loops;
  const u32 used = u32(used_features_.size());
  const u64 used_features = u64{used} * forest.outputs;
  const u64 wanted = std::min<u64>(u64{1024} * queue.capabilities().compute_units,
                                   (u64{1} << 25) / (used_features + 1));
  const u32 slices = on_cpu ? 1 : u32(std::clamp<u64>(wanted / rows.shape.rows, 1, largest_.tours));
  const u64 items = u64{slices} * rows.shape.rows;
  const auto strides = [&](u64 elements) {
    return on_cpu ? Strides{elements, 1} : Strides{1, items};
  };

  const Array<Real> totals = zeros<Real>(queue, items * used_features);
  const Array<u8> sides = queue.allocate<u8>(items * depths_);
  const Array<StepFactors> table = queue.allocate<StepFactors>(largest_.steps * side_count);
  for (const Batch& batch : batches_) {
    launch<TabulateSteps>(queue, {batch.steps.size() * side_count * tour_points}, batch.steps,
                          points_, table);
    launch<RunTours>(
        queue,
        Cost{.real_operations = double(batch.steps.size() * tour_points) * 5 * rows.shape.rows},
        {items, rows.shape, strides(used_features), strides(depths_), u32(batch.tours.size()),
         slices},
        rows.values, rows.offsets, rows.indices, forest.nodes, forest.words, batch.tours,
        batch.steps, table, sides, totals);
  }
  const std::size_t features = used_feature_of_.size() - used;
  const Span<u32> columns =
      only_used ? used_feature_of_.subspan(features, used) : used_feature_of_.subspan(0, features);
  launch<CollectTotals>(queue, Cost{.real_operations = double(totals.size())},
                        {contributions.size(), strides(used_features), rows.shape.rows, slices,
                         forest.outputs, u32(columns.size() + 1), used, 0},
                        columns, expected_, totals, contributions);
}

}  // namespace tanglewood::boost
