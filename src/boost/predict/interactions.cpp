#include "boost/predict/interactions.h"

#include <algorithm>
#include <cmath>

#include "boost/sum/fixed.kernel.h"
#include "kernel/fill.h"
#include "runtime/interrupt.h"
#include "runtime/launch.h"
#include "runtime/simd.h"

namespace tanglewood::boost {

/// One item has a row's totals to itself, and needs no atomics.
static void run_on_cpu(CpuLaunch<RunPairTours> launch, const u32* values, const i64* offsets,
                       const u32* indices, const ForestNode* nodes, const u32* words,
                       const EulerTour* tours, const TourStep* steps, const StepFactors* table,
                       const u64* edge_offsets, const EdgeAbove* edges,
                       const PointValues* edge_table, const Real* scales, u8* sides,
                       PointValues* gains, Atomic* totals) {
  launch.thread_pool.ranges(launch.params.count, 4, [&](u64 begin, u64 end) {
    with_simd([&](auto) {
      for (u64 row = begin; row < end; ++row) {
        RunPairTours::take_tours(row, launch.params, values, offsets, indices, nodes, words, tours,
                                 steps, table, edge_offsets, edges, edge_table, scales, sides,
                                 gains, reinterpret_cast<i64*>(totals));
      }
    });
  });
}

namespace {

/// So that a cell's number has 32 bits.
constexpr u32 max_used_features = 1 << 16;

/// Appends the edges above the split that `steps[path.back()]` leaves, one for each other feature.
void append_edges(std::span<const TourStep> steps, std::span<const u32> path,
                  std::vector<EdgeAbove>& edges) {
  const u32 own = steps[path.back()].used_feature;
  std::vector<bool> is_repeated(path.size());
  for (auto depth = u32(path.size()); depth-- > 0;) {
    const TourStep& step = steps[path[depth]];
    if (step.earlier_side != side_neither) is_repeated[step.earlier_depth] = true;
    if (is_repeated[depth] || step.used_feature == own) continue;
    edges.push_back({path[depth], depth, step.to, u32(cell_of(own, step.used_feature))});
  }
}

/// The largest product, along a path, of the factors by which children have more rows than their
/// parent. It is 1 unless the counts are estimates, or damaged.
double excess_of_rows(const Tree& tree) {
  const auto count_of = [&](i32 at) {
    return double(at < 0 ? tree.leaves[~at].count : tree.splits[at].count);
  };
  std::vector<double> above(tree.splits.size(), 1);
  double largest = 1;
  for (std::size_t i = 0; i < tree.splits.size(); ++i) {
    const Tree::Split& split = tree.splits[i];
    const double below = count_of(split.left) + count_of(split.right);
    const double own =
        above[i] * (split.count > 0 ? std::max(below / double(split.count), 1.0) : 1);
    largest = std::max(largest, own);
    for (const i32 child : {split.left, split.right}) {
      if (child >= 0) above[child] = own;
    }
  }
  return largest;
}

/// No total, and no term of one, exceeds four times the sum of each tree's largest leaf. An excess
/// of rows can enter a term three times: by its product and by each of its two features.
std::vector<Real> scales_of(std::span<const Tree> trees, std::size_t outputs) {
  std::vector<Real> bounds(outputs, real(1e-100));
  for (std::size_t i = 0; i < trees.size(); ++i) {
    double largest = 0;
    for (const Tree::Leaf& leaf : trees[i].leaves) {
      if (!(std::abs(leaf.value) < 1e200)) fail("tree ", i, " has a leaf of ", leaf.value);
      largest = std::max(largest, std::abs(leaf.value));
    }
    const double excess = excess_of_rows(trees[i]);
    if (excess > 64)
      fail("SHAP interactions need row counts that add up, unlike those of tree ", i);
    bounds[i % outputs].value += 4 * largest * excess * excess * excess;
  }
  std::ranges::transform(bounds, bounds.begin(), fixed_scale);
  return bounds;
}

}  // namespace

InteractionExplainer::InteractionExplainer(Queue& queue, std::span<const Tree> trees,
                                           const TourPlan& plan)
    : largest_(plan.largest),
      points_(queue.upload(plan.points)),
      used_feature_of_(queue.upload(plan.used_feature_of)),
      expected_(queue.upload(plan.expected)),
      used_features_(u32(plan.used_features.size())),
      depths_(plan.depths) {
  if (used_features_ > max_used_features) {
    fail("the model uses ", used_features_, " features; the limit for SHAP interactions is ",
         max_used_features);
  }
  std::vector<Real> scales = scales_of(trees, plan.expected.size());
  scales_ = queue.upload(scales);
  for (Real& scale : scales) scale = real(1) / scale;
  units_ = queue.upload(scales);
  for (const auto& [tours, steps] : plan.batches) {
    poll_interrupt();
    std::vector<u64> offsets{0};
    std::vector<EdgeAbove> edges;
    std::vector<u32> path;
    for (u32 at = 0; at < steps.size(); ++at) {
      path.resize(steps[at].depth);
      path.push_back(at);
      if (steps[at].to == side_neither) append_edges(steps, path, edges);
      offsets.push_back(edges.size());
    }
    batches_.push_back(
        {queue.upload(tours), queue.upload(steps), queue.upload(offsets), queue.upload(edges)});
  }
}

u64 InteractionExplainer::row_bytes() const {
  return sizeof(i64) * cell_of(used_features_, 0) * expected_.size() +
         (sizeof(PointValues) + 1) * depths_;
}

void InteractionExplainer::explain(Queue& queue, const Forest& forest, const MatrixChunk& rows,
                                   Span<Real> interactions) const {
  // With few rows a GPU divides each row's tours among threads.
  const bool on_cpu = queue.capabilities().runs_cpu_loops;
  const u32 count = rows.shape.rows;
  const u64 wanted =
      std::min<u64>(u64{2048} * queue.capabilities().compute_units, (u64{1} << 23) / (depths_ + 1));
  const u32 slices = on_cpu ? 1 : u32(std::clamp<u64>(wanted / count, 1, largest_.tours));
  const u64 items = u64{slices} * count;
  const u64 cells = cell_of(used_features_, 0);
  const Strides of_totals = on_cpu ? Strides{cells * forest.outputs, 1} : Strides{1, count};
  const Strides of_stacks = on_cpu ? Strides{depths_, 1} : Strides{1, items};

  const auto totals = zeros<i64>(queue, count * cells * forest.outputs);
  const auto sides = queue.allocate<u8>(items * depths_);
  const auto gains = queue.allocate<PointValues>(items * depths_);
  const auto table = queue.allocate<StepFactors>(largest_.steps * side_count);
  const auto edge_table = queue.allocate<PointValues>(largest_.steps * 2);
  for (const Batch& batch : batches_) {
    const u64 points = batch.steps.size() * tour_points;
    launch<TabulateSteps>(queue, {points * side_count}, batch.steps, points_, table);
    launch<TabulateEdges>(queue, {points * 2}, batch.steps, points_, edge_table);
    launch<RunPairTours>(
        queue,
        Cost{.real_operations = double(5 * points + 2 * batch.edges.size() * tour_points) * count},
        {items, rows.shape, of_totals, of_stacks, cells, used_features_, u32(batch.tours.size()),
         slices, 0},
        rows.values, rows.offsets, rows.indices, forest.nodes, forest.words, batch.tours,
        batch.steps, table, batch.edge_offsets, batch.edges, edge_table, scales_, sides, gains,
        totals.as<Atomic>());
  }
  const auto columns = u32(used_feature_of_.size() - used_features_ + 1);
  launch<CollectPairs>(
      queue, Cost{.real_operations = 5 * double(interactions.size())},
      {interactions.size(), of_totals, cells, forest.outputs, columns, used_features_, 0},
      used_feature_of_, expected_, units_, totals, interactions);
}

}  // namespace tanglewood::boost
