#include "boost/learner/grow/wave_planner.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "boost/learner/grow/monotone.h"
#include "boost/learner/partition/routing.h"
#include "boost/parameters.h"
#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

template <class... Buffers>
static void run_on_cpu(CpuLaunch<PlanWave> launch, Buffers*... buffers) {
  PlanWave::Shared scratch;
  for (u32 tree = 0; tree < launch.groups; ++tree) {
    PlanWave::plan(Alone{0}, tree, launch.params, scratch, buffers...);
  }
}

static void run_on_cpu(CpuLaunch<ListRows> launch, const TreeProgress* progress, const u32* bag,
                       u32* row_index) {
  if (progress->status != tree_growing) return;
  const ListRows::Params p = launch.params;
  for (u32 tree = 0; tree < p.trees; ++tree) {
    u32* rows = row_index + tree * p.count;
    launch.thread_pool.ranges(progress[tree].bagged, 1 << 16, [&](u64 begin, u64 end) {
      if (p.trees_per_bag == 0) return std::iota(rows + begin, rows + end, u32(begin));
      std::copy_n(bag + tree / p.trees_per_bag * p.count + begin, end - begin, rows + begin);
    });
  }
}

namespace {

/// The guess is the most waves that any of this many earlier trees took.
constexpr std::size_t remembered_trees = 6;

/// With samples by node, a wave seldom guesses more of the next splits than this.
constexpr u32 max_sampling_jobs = 8;

/// Whether a wave costs more than searching some nodes again.
bool searches_twice(const WaveExecutor& executor) {
  return !executor.queue().capabilities().runs_cpu_loops && !executor.waits();
}

/// Where a wave's work far outweighs its launches, a wasted expansion costs more than an extra
/// wave. Little is wasted if the limit on depth binds first. Workers must all plan alike.
u32 expected_child_splits(const WaveExecutor& executor) {
  const Capabilities& device = executor.queue().capabilities();
  const GrowthLimits& limits = executor.limits();
  if (executor.is_sharded() || u32(std::bit_width(limits.leaves + 1)) > limits.depth) return 0;
  const BinnedTable& table = executor.table();
  const bool is_large = u64{table.rows} * table.layout->columns() >> 20 >= device.compute_units;
  // The fewer the threads, the less a wave's size gains.
  if (device.runs_cpu_loops) return std::max(8 / executor.queue().thread_pool().size(), 2U);
  return is_large ? 2 : 0;
}

u32 max_jobs(const WaveExecutor& executor, const FeatureSampler& sampler) {
  const GrowthLimits& limits = executor.limits();
  if (sampler.samples_by_node()) {
    return searches_twice(executor) ? std::min(limits.jobs, max_sampling_jobs) : 1;
  }
  const Queue& queue = executor.queue();
  if (!queue.capabilities().runs_cpu_loops || executor.is_sharded()) return limits.jobs;
  // A small wave's histograms are still in cache when they are searched. But each wave rewrites the
  // order of splits, so a tree must not take too many.
  return std::min(limits.jobs, std::max(4 * queue.thread_pool().size(), limits.leaves / 32));
}

}  // namespace

WavePlanner::WavePlanner(WaveExecutor& executor, FeatureSampler& sampler,
                         const Parameters& parameters)
    : executor_(executor),
      queue_(executor.queue()),
      sampler_(sampler),
      limits_(executor.limits()),
      seed_(u32(parameters.extra_seed)),
      root_monotone_weight_(monotone_weight(parameters.monotone_penalty, 0)) {
  const Layout& layout = *executor.table().layout;
  std::vector<BinPredicate> predicates;
  for (const Layout::UsedFeature& used : layout.used_features) {
    predicates.push_back(numerical_predicate(layout, used, 0, false));
    if (!layout.features[used.feature].categorical) continue;
    params_.category_words =
        std::max(params_.category_words, divide_up(predicates.back().bins, 32U));
  }
  predicates_ = queue_.upload(predicates);
  std::vector<Real> weights;
  for (u32 depth = 0; depth < limits_.leaves && !parameters.monotone_constraints.empty(); ++depth) {
    weights.push_back(monotone_weight(parameters.monotone_penalty, depth));
  }
  monotone_weights_ = queue_.upload(weights);
  std::vector<u32> groups;
  for (const std::vector<u32>& group : sampler.groups()) {
    append_bitset(group, u32(predicates.size()), groups);
  }
  interaction_groups_ = queue_.upload(groups);

  const u32 trees = executor.max_trees();
  const u32 jobs = trees * limits_.jobs;
  const u32 words = divide_up(u32(predicates.size()), 32U);
  planned_words_ = jobs * params_.category_words;
  params_.growth.split_params = executor.split_finder().params();
  params_.growth.masks = {words, absent, groups.empty() ? absent : planned_words_, absent};
  params_.growth.half_size = executor.row_index().size() / 2;
  params_.growth.rows = executor.table().rows;
  params_.growth.histograms_per_node = limits_.histograms_per_node;
  params_.max_splits = limits_.leaves - 1;
  params_.max_depth = limits_.depth;
  params_.max_jobs = max_jobs(executor, sampler);
  params_.expected_child_splits = expected_child_splits(executor);
  params_.free_list_size = limits_.leaves + limits_.jobs + 2;
  if (!groups.empty()) planned_words_ += jobs * words;

  scales_ = queue_.allocate<TreeScale>(trees);
  nodes_.progress = queue_.allocate<TreeProgress>(trees);
  reserve_nodes(u64{trees} * std::min(6 * limits_.leaves, 8192U));
  orders_ = queue_.allocate<OrderEntry>(u64{2} * trees * params_.max_splits);
  free_lists_ = queue_.allocate<u32>(u64{trees} * params_.free_list_size);
  sizes_ = queue_.allocate<WaveSize>(trees);
  jobs_ = queue_.allocate<Job>(jobs);
  worker_counts_ = queue_.allocate<ChildCounts>(jobs);
  total_counts_ = executor.is_sharded() ? queue_.allocate<ChildCounts>(jobs) : worker_counts_;
  gain_lower_bounds_ = queue_.allocate<f32>(u64{2} * jobs);
}

void WavePlanner::reserve_nodes(u64 count) {
  if (count <= nodes_.nodes.size()) return;
  const u32 bins = params_.growth.split_params.max_left_categories;
  nodes_.left_bins = enlarged(queue_, nodes_.left_bins, count * bins);
  nodes_.nodes = enlarged(queue_, nodes_.nodes, count);
}

u32 WavePlanner::expected_waves() const {
  if (!recent_waves_.empty()) return std::ranges::max(recent_waves_);
  if (params_.max_jobs <= max_sampling_jobs) return std::min(limits_.leaves, 256U) / 2 + 2;
  return std::min<u32>(
             {2 * u32(std::bit_width(limits_.leaves)), limits_.depth, limits_.leaves - 1}) +
         1;
}

void WavePlanner::prepare(const TreeInputs& inputs, u32 first_tree) {
  const u32 trees = inputs.trees;
  trees_ = trees;
  first_tree_ = first_tree;
  const u32 features = params_.growth.split_params.features;
  FeatureMasks& masks = params_.growth.masks;
  drawn_masks_.clear();
  std::vector<u32> selected;
  for (u32 tree = 0; tree < trees / inputs.folds(); ++tree) {
    const std::span<const u32> own = sampler_.next_tree();
    if (own.size() < features) append_bitset(own, features, drawn_masks_);
    std::vector<u32> more;
    std::ranges::set_union(selected, own, std::back_inserter(more));
    selected = std::move(more);
  }
  const std::vector<u32> of_one_fold = drawn_masks_;
  for (u32 fold = 1; fold < inputs.folds(); ++fold) {
    std::ranges::copy(of_one_fold, std::back_inserter(drawn_masks_));
  }
  executor_.select_features(selected);
  executor_.reserve_histograms(u64{trees} * limits_.expected_histograms);
  masks.by_tree = drawn_masks_.empty() ? absent : planned_words_;
  params_.growth.split_params.grid = {trees, limits_.jobs, 0, 0};
  masks.by_node = absent;
}

/// The tree uses some of them, and the generator then goes back to where it would be.
void WavePlanner::draw_node_samples(u32 count) {
  if (params_.growth.masks.by_node == absent) {
    params_.growth.masks.by_node = planned_words_ + u32(drawn_masks_.size());
    after_samples_ = {sampler_.random()};
  }
  while (after_samples_.size() <= count) {
    append_bitset(sampler_.next_node({}), params_.growth.split_params.features, drawn_masks_);
    after_samples_.push_back(sampler_.random());
  }
  params_.max_samples = u32(after_samples_.size()) - 1;
}

void WavePlanner::write_masks() {
  const std::size_t words = planned_words_ + drawn_masks_.size();
  if (bitsets_.size() < words) bitsets_ = enlarged(queue_, bitsets_, words + drawn_masks_.size());
  queue_.write(bitsets_.subspan(planned_words_, drawn_masks_.size()), drawn_masks_.data());
}

void WavePlanner::queue_roots(const TreeInputs& inputs) {
  const SplitParams& p = params_.growth.split_params;
  const Real min_divisor = p.min_sum_hessian + p.regulariser.l2;
  Quantiser& quantiser = executor_.quantiser();
  quantiser.run(inputs, min_divisor, first_tree_);
  // A launch can be replayed only if its parameters repeat.
  const u32 first_tree = p.extra_trees != 0 ? first_tree_ : 0;
  launch<StartTrees>(queue_,
                     {trees_, params_.growth, min_divisor, root_monotone_weight_, seed_, first_tree,
                      inputs.trees_per_bag(), quantiser.has_high_words(), quantiser.levels(), 0},
                     quantiser.extremes(), quantiser.totals(), quantiser.wide_totals(),
                     inputs.bag.size, scales_, nodes_.progress, nodes_.nodes, sizes_, jobs_,
                     worker_counts_, gain_lower_bounds_);
  launch<ListRows>(queue_, {params_.growth.rows, trees_, inputs.trees_per_bag()}, nodes_.progress,
                   inputs.bag.rows, executor_.row_index());
  waves_queued_ = 0;
}

void WavePlanner::queue_wave() {
  // Each wave has at most twice the jobs of the last.
  const u32 job_bound = std::min(1U << (std::clamp(waves_queued_, 1U, 16U) - 1), params_.max_jobs);
  const Wave wave{.trees = trees_,
                  .max_jobs = limits_.jobs,
                  .job_bound = job_bound,
                  .row_bound = params_.growth.rows,
                  .may_partition = waves_queued_ > 0,
                  .may_build = true,
                  .sizes = sizes_,
                  .scales = scales_,
                  .jobs = jobs_,
                  .worker_counts = worker_counts_,
                  .total_counts = total_counts_,
                  .bitsets = bitsets_,
                  .threshold_bounds = {},
                  .gain_lower_bounds = gain_lower_bounds_};
  if (const FeatureMasks masks = params_.growth.masks; masks.by_job != absent) {
    launch<AllowInteractions>(queue_,
                              {u64{trees_} * job_bound * masks.words, wave.grid(0), masks.words,
                               u32(interaction_groups_.size() / masks.words)},
                              sizes_, jobs_, nodes_.nodes, interaction_groups_,
                              bitsets_.subspan(masks.by_job, planned_words_ - masks.by_job));
  }
  executor_.run(wave);
  const SplitFinder& finder = executor_.split_finder();
  params_.max_nodes = u32(nodes_.nodes.size() / trees_);
  params_.max_histograms = executor_.histograms() / trees_ / limits_.histograms_per_node;
  launch<PlanWave>(queue_, trees_, params_, scales_, finder.device_features(), predicates_,
                   monotone_weights_, finder.best_splits(), finder.left_bins(), nodes_.progress,
                   nodes_.nodes, nodes_.left_bins, orders_, free_lists_, sizes_, jobs_,
                   worker_counts_, gain_lower_bounds_, bitsets_);
  ++waves_queued_;
}

/// Waves that wait and allocate cannot be recorded.
void WavePlanner::batch(const std::function<void()>& work) {
  executor_.waits() ? work() : queue_.batch(work);
}

/// Powers of two make any count from a few recordings.
void WavePlanner::queue_alike_waves(u32 count) {
  while (count > 0) {
    const u32 waves = std::min(std::bit_floor(count), 8U);
    batch([&] {
      for (u32 i = 0; i < waves; ++i) queue_wave();
    });
    count -= waves;
  }
}

void WavePlanner::queue_trees(const TreeInputs& inputs) {
  const u32 waves = expected_waves();
  if (sampler_.samples_by_node())
    draw_node_samples(
        2 * std::min(std::bit_ceil(waves * std::min(params_.max_jobs, 4U)), limits_.leaves) + 1);
  write_masks();
  // The first waves differ in their grids. The others are alike.
  const u32 first_waves = std::min<u32>(waves, std::bit_width(params_.max_jobs) + 1);
  // The device is idle, and a short batch reaches it sooner.
  batch([&] {
    queue_roots(inputs);
    queue_wave();
  });
  batch([&] {
    while (waves_queued_ < first_waves) queue_wave();
  });
  queue_alike_waves(waves - first_waves);
}

void WavePlanner::queue_more(std::span<const TreeProgress> progress) {
  const auto some_tree = [&](TreeStatus status) {
    return std::ranges::find(progress, u32{status}, &TreeProgress::status) != progress.end();
  };
  if (some_tree(tree_needs_histograms)) {
    const u32 most = limits_.leaves + limits_.jobs + 1;
    const u32 each =
        params_.max_histograms + std::max(params_.max_histograms, limits_.jobs) / 2 + 1;
    executor_.reserve_histograms(u64{trees_} * std::min(each, most) * limits_.histograms_per_node);
  }
  if (some_tree(tree_needs_nodes)) reserve_nodes(2 * nodes_.nodes.size());
  if (some_tree(tree_needs_samples)) {
    draw_node_samples(2 * params_.max_samples);
    write_masks();
  }
  const u32 used = std::ranges::max(progress, {}, &TreeProgress::waves).waves;
  const u32 more =
      std::max({used / 2, 3U, expected_waves() - std::min(used - 1, expected_waves())});
  queue_alike_waves(more);
}

void WavePlanner::conclude(std::span<const TreeProgress> progress) {
  recent_waves_.push_back(std::ranges::max(progress, {}, &TreeProgress::waves).waves);
  if (recent_waves_.size() > remembered_trees) recent_waves_.pop_front();
  if (sampler_.samples_by_node()) sampler_.random() = after_samples_[progress[0].samples];
}

}  // namespace tanglewood::boost
