#include "boost/learner/memory_plan.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "boost/device.h"
#include "boost/learner/grow/serial_grower.h"
#include "boost/parameters.h"

namespace tanglewood::boost {
namespace {

/// Where the codes are, from the fastest to the smallest.
enum class Storage : u8 { two_copies, one_copy, validation_paged, all_paged };

constexpr double mebibyte = 1 << 20;
constexpr double least_window = 1 << 14;
/// Large enough that a copy runs at the speed of the link.
constexpr double largest_window = 16 * mebibyte;
constexpr double windows_in_budget = 32;
constexpr u32 max_sharing_trees = 32;

/// Rounded up to two decimals, so that a need can be given as the limit.
std::string mebibytes(double bytes) {
  const auto hundredths = u64(std::ceil(100 * bytes / mebibyte));
  return concat(hundredths / 100, '.', hundredths / 10 % 10, hundredths % 10);
}

/// The most that one tree can need. Only leaves that can be split keep one, and unless they grow
/// one by one only the best do.
u32 most_histograms(const Parameters& parameters, const GrowthLimits& limits, u64 rows, u32 jobs) {
  const bool is_stepwise =
      SerialGrower::is_needed(parameters) || parameters.feature_fraction_bynode < 1;
  const u64 kept = is_stepwise ? limits.leaves : limits.leaves / 2;
  const u64 splittable = rows / std::max<u64>(2 * u64(parameters.min_data_in_leaf), 1);
  const u64 by_depth = u64{1} << (std::min(limits.depth, 32U) - 1);
  return u32(std::min(std::min(kept, splittable) + jobs + 1, by_depth)) *
         limits.histograms_per_node;
}

/// Sizes are doubles, since the largest parameters overflow 64 bits.
class Planner {
 public:
  Planner(const Queue& queue, const Parameters& parameters, const MemoryDemand& demand)
      : parameters_(parameters),
        demand_(demand),
        limits_(demand.layout, parameters),
        budget_(double(memory_budget(queue, parameters))),
        largest_buffer_(double(queue.capabilities().max_buffer_bytes)),
        window_(std::min(std::clamp(budget_ / windows_in_budget, least_window, largest_window),
                         largest_buffer_)) {
    for (const Layout::UsedFeature& used : demand.layout.used_features) {
      const FeatureBins& bins = demand.layout.features[used.feature];
      if (!bins.categorical) continue;
      ++categoricals_;
      category_bins_ += bins.count;
      left_categories_ = std::max<double>(
          left_categories_, std::min<u32>(parameters.max_cat_threshold, bins.count / 2));
    }
  }

  [[nodiscard]] std::optional<MemoryPlan> best() const {
    if (!is_strict() && fit(Storage::two_copies, 1, limits_.jobs)) return MemoryPlan{};
    // Small waves cost more than the next storage does.
    for (const u32 fewest : {std::max(limits_.jobs / 4, fewest_jobs()), fewest_jobs()}) {
      using enum Storage;
      for (const Storage storage : {two_copies, one_copy, validation_paged, all_paged}) {
        for (u32 trees = std::min(demand_.outputs, max_sharing_trees), jobs = limits_.jobs;
             jobs >= fewest;) {
          if (const auto plan = fit(storage, trees, jobs)) return plan;
          if (trees > 1) {
            trees = divide_up(trees, 2U);
          } else {
            jobs /= 2;
          }
        }
      }
    }
    return std::nullopt;
  }

  /// The least budget that has a plan.
  [[nodiscard]] double least_budget() const {
    const double others = fixed_bytes(1, fewest_jobs()) + word_bytes();
    const double paged = others + row_list_bytes();
    return std::min(others + codes(demand_.rows + demand_.validation_rows),
                    std::clamp(paged / (1 - 2 / windows_in_budget), paged + 2 * least_window,
                               paged + 2 * largest_window));
  }

  [[nodiscard]] MemoryPlan smallest() const {
    return {1, fewest_jobs(), 0, 1, u64(window_), u64(window_)};
  }

  /// A limit that was asked for must hold for the worst tree. The device's own has a margin.
  [[nodiscard]] bool is_strict() const { return parameters_.gpu_memory_limit > 0; }

 private:
  /// Workers must all plan the same waves.
  [[nodiscard]] u32 fewest_jobs() const { return demand_.is_sharded ? limits_.jobs : 1; }
  [[nodiscard]] double codes(u64 rows) const { return double(rows) * demand_.layout.columns(); }
  [[nodiscard]] double word_bytes() const { return double(std::max<u64>(demand_.rows, 1) * 8); }
  [[nodiscard]] double row_list_bytes() const { return 2 * double(demand_.rows); }

  [[nodiscard]] u32 histograms(u32 jobs) const {
    if (!is_strict()) {
      return GrowthLimits(demand_.layout, parameters_, {.max_jobs = jobs}).expected_histograms;
    }
    return most_histograms(parameters_, limits_, demand_.rows + demand_.rows_elsewhere, jobs);
  }

  [[nodiscard]] double pool_bytes(u32 trees, u32 jobs) const {
    const Layout& layout = demand_.layout;
    return double(trees) * histograms(jobs) *
           (double(sizeof(HistogramBin)) * layout.total_bins + double(layout.used_features.size()));
  }

  /// All but the codes and their packed copy.
  [[nodiscard]] double fixed_bytes(u32 trees, u32 jobs) const {
    const auto features = double(demand_.layout.used_features.size());
    const auto rows = double(demand_.rows);
    // The gradients in one word or two, and the ones that count rows.
    const double pairs = 8 * rows * (2 * trees + limits_.histograms_per_node - 1);
    double each_child = features * (sizeof(SplitCandidate) + sizeof(f32) + 1) + 8 * category_bins_ +
                        8 * (categoricals_ + 1) * left_categories_ + 2 * sizeof(Job);
    each_child *= 2;  // new parameters get their buffers before the old ones go
    if (SerialGrower::is_needed(parameters_)) {
      each_child += 3.0 * sizeof(ChildBounds) * demand_.layout.total_bins;
    }
    // Waves expand more nodes than a tree keeps, and their array doubles beside its old copy.
    const bool by_node = parameters_.feature_fraction_bynode < 1;
    const double each_leaf =
        (by_node ? 48 : 18) * (sizeof(Node) + 4 * left_categories_) + (by_node ? 3 * features : 0);
    const double listed_splits = (256 + 4 * left_categories_) * limits_.leaves;
    const double leaves = std::min<double>(limits_.leaves, rows + double(demand_.rows_elsewhere));
    const double sent = demand_.is_sharded
                            ? 16.0 * jobs * limits_.histograms_per_node * demand_.layout.total_bins
                            : 0;
    constexpr double slices_and_plans = 340 << 10;
    return double(demand_.other_bytes) + pairs + pool_bytes(trees, jobs) + sent +
           trees * (2 * jobs * each_child + leaves * each_leaf + listed_splits) + 128 * features +
           slices_and_plans;
  }

  [[nodiscard]] std::optional<MemoryPlan> fit(Storage storage, u32 trees, u32 jobs) const {
    MemoryPlan plan{trees, jobs, is_strict() ? histograms(jobs) : 0};
    double room = budget_ - fixed_bytes(trees, jobs);
    double largest = is_strict() ? pool_bytes(trees, jobs) : 0;
    const auto place = [&](u64 rows, bool is_paged) {
      room -= is_paged ? window_ : codes(rows);
      if (!is_paged) largest = std::max(largest, codes(rows));
      return is_paged ? u64(window_) : 0;
    };
    plan.training_window = place(demand_.rows, storage == Storage::all_paged);
    plan.validation_window = place(demand_.validation_rows, storage >= Storage::validation_paged);
    if (storage == Storage::all_paged) room -= row_list_bytes();
    if (largest > largest_buffer_) return std::nullopt;

    const double words = std::floor(std::min(room, largest_buffer_) / word_bytes());
    const PackedShape shape = packed_shape(
        0, demand_.layout.columns(),
        storage == Storage::two_copies && wants_wide_panels(demand_.layout, parameters_));
    const u32 whole = divide_up(shape.words, shape.panel_words) * shape.panel_words;
    if (words < (storage == Storage::two_copies ? whole : 1)) return std::nullopt;
    if (storage != Storage::two_copies) plan.packed_words = u32(std::min(words, 2.0 * whole + 1));
    return plan;
  }

  const Parameters& parameters_;
  const MemoryDemand& demand_;
  GrowthLimits limits_;
  double budget_;
  double largest_buffer_;
  double window_;
  double categoricals_ = 0;
  double category_bins_ = 0;
  double left_categories_ = 0;
};

}  // namespace

u64 room_for_sharing(const Queue& queue) {
  return std::min<u64>(queue.device().memory_bytes / 32, queue.capabilities().max_buffer_bytes / 4);
}

u32 trees_that_share(const Queue& queue, const Parameters& parameters, const Layout& layout,
                     u32 rows, u32 trees) {
  constexpr double max_rows = 1 << 25;
  constexpr double max_sampled_cells = 1 << 25;
  if (queue.capabilities().runs_cpu_loops ||
      (parameters.feature_fraction < 0.8 && double(rows) * layout.columns() > max_sampled_cells)) {
    return 1;
  }
  const GrowthLimits limits(layout, parameters);
  const double histogram_bytes = double(sizeof(HistogramBin)) * layout.total_bins *
                                 most_histograms(parameters, limits, rows, limits.jobs);
  const auto room = double(room_for_sharing(queue));
  const double fitting = std::min(room / (histogram_bytes + 16.0 * rows), max_rows / rows);
  const u32 batches = divide_up(trees, u32(std::clamp<double>(fitting, 1, max_sharing_trees)));
  return divide_up(trees, batches);
}

MemoryPlan plan_memory(const Queue& queue, const Parameters& parameters,
                       const MemoryDemand& demand) {
  const Planner planner(queue, parameters, demand);
  if (const std::optional<MemoryPlan> plan = planner.best()) return *plan;
  const double needed = planner.least_budget();
  const auto available = double(queue.device().memory_bytes);
  if (!planner.is_strict() && needed <= available) return planner.smallest();
  const double allowed = planner.is_strict() ? double(memory_budget(queue, parameters)) : available;
  if (needed <= allowed) {
    fail<OutOfMemory>("the histograms or the rows of this training exceed the largest buffer on ",
                      queue.device().backend, ", which holds ",
                      queue.capabilities().max_buffer_bytes, " bytes");
  }
  fail<OutOfMemory>("training needs ", mebibytes(needed), " MiB on ", queue.device().backend,
                    " even with its table in host memory, but ",
                    planner.is_strict() ? "gpu_memory_limit allows " : "the device has ",
                    mebibytes(allowed),
                    ". Each row's scores and gradients, sparse features and the ",
                    "histograms stay on the device: use fewer rows, leaves or bins.");
}

}  // namespace tanglewood::boost
