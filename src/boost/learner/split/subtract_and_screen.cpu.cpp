#include "boost/learner/split/subtract_and_screen.cpu.h"

#include <array>

#include "runtime/simd.h"

namespace tanglewood::boost {
namespace {

/// The most frequent bin: the node's totals minus the other bins.
HistogramBin most_freq_remainder(const SplitParams& p, const Feature& feature,
                                 const NodeState& node, HistogramBin* bins) {
  bins[feature.most_freq_bin] = {};
  i64 gradient = 0;
  i64 taken = 0;
  i64 signs = 0;
  for (std::size_t bin = 0; bin < feature.bins; ++bin) {
    gradient += bins[bin].gradient;
    taken += bins[bin].hessian;
    signs |= bins[bin].hessian;
  }
  Real hessian = node.hessian;
  if (subtracts_exactly(p, hessian, taken, signs < 0)) {
    hessian = hessian - real(taken) * p.hessian_unit;
  } else {
    for (std::size_t bin = 0; bin < feature.bins; ++bin) {
      hessian = hessian - real(bins[bin].hessian) * p.hessian_unit;
    }
  }
  return pack_most_freq_bin(node.gradient - gradient, hessian);
}

void subtract(const Feature& feature, HistogramBin* __restrict whole,
              const HistogramBin* __restrict part) {
  const HistogramBin most_freq =
      most_freq_difference(whole[feature.most_freq_bin], part[feature.most_freq_bin]);
  whole[feature.most_freq_bin] =
      part[feature.most_freq_bin];  // it holds no integers, and might overflow
  for (std::size_t bin = 0; bin < feature.bins; ++bin) {
    whole[bin].gradient -= part[bin].gradient;
    whole[bin].hessian -= part[bin].hessian;
  }
  whole[feature.most_freq_bin] = most_freq;
}

/// The bins that a pass adds, and then their prefix sums.
struct Steps {
  std::array<i64, max_screened_bins> gradients;
  std::array<i64, max_screened_bins> hessians;
  std::array<u32, max_screened_bins> rows;
};

GainBounds screen_pass(const SplitParams& p, FeatureScreen screen, const Feature& feature,
                       Pass pass, const HistogramBin* bins) {
  // Whole vectors. A step that adds nothing only repeats the split before it.
  const std::size_t count = std::size_t{divide_up(pass.steps, 16U)} * 16;
  const std::size_t first = pass.upward != 0 ? 0 : 1;
  Steps own;
  const auto put = [&](std::size_t at, HistogramBin bin) {
    own.gradients[at] = bin.gradient;
    own.hessians[at] = bin.hessian;
  };
  // Steps lie in ascending order of bins, whichever way the pass goes.
  for (std::size_t at = count - 16; at < count; ++at) put(at, {});
  for (std::size_t at = 0; at < pass.steps; ++at) put(at, bins[first + at]);
  if (feature.most_freq_bin != 0 && feature.most_freq_bin - first < pass.steps) {
    put(feature.most_freq_bin - first, screen.most_freq);
  }
  if (pass.skipped - first < pass.steps) put(pass.skipped - first, {});

  // Conversions have loops of their own, since only AVX-512 can vectorise them.
  std::array<std::array<f32, max_screened_bins>, 4> rounded;
  for (std::size_t at = 0; at < count; ++at) rounded[0][at] = f32(own.hessians[at]);
  u32 signs = 0;
  u32 slack = 0;
  for (std::size_t at = 0; at < count; ++at) {
    const CountEstimate estimate = estimate_count(screen, rounded[0][at]);
    own.rows[at] = estimate.min_count;
    slack += estimate.slack;
    signs |= bits_of(rounded[0][at]);
  }
  HistogramBin sum{};
  u32 rows = 0;
  const auto add = [&](std::size_t at) {
    own.gradients[at] = sum.gradient += own.gradients[at];
    own.hessians[at] = sum.hessian += own.hessians[at];
    own.rows[at] = rows += own.rows[at];
  };
  if (pass.upward != 0) {
    for (std::size_t at = 0; at < pass.steps; ++at) add(at);
  } else {
    for (std::size_t at = pass.steps; at-- > 0;) add(at);
  }
  if (!sums_stay_in_range(screen.whole.hessian, sum.hessian, i32(signs) < 0))
    return unknown_gain_bounds();
  for (std::size_t at = 0; at < count; ++at) {
    const SplitSums sides = sides_of(screen, own.gradients[at], own.hessians[at]);
    rounded[0][at] = sides.scanned_gradient;
    rounded[1][at] = sides.scanned_hessian;
    rounded[2][at] = sides.rest_gradient;
    rounded[3][at] = sides.rest_hessian;
  }

  // Scores are not negative, so their bits order as they do, and integer maxima vectorise.
  u32 upper = 0;
  u32 lower = 0;
  const SplitParams params = p;
  for (std::size_t at = 0; at < count; ++at) {
    const SplitSums sides{rounded[0][at], rounded[1][at], rounded[2][at], rounded[3][at]};
    const GainBounds split = split_gain_bounds(params, screen, sides, {own.rows[at], slack});
    upper = max_of(upper, bits_of(split.upper));
    lower = max_of(lower, bits_of(split.lower));
  }
  return {f32_from_bits(upper), f32_from_bits(lower)};
}

GainBounds feature_gain_bounds(const SplitParams& p, FeatureScreen screen, const Feature& feature,
                               const HistogramBin* bins) {
  if (!can_screen(p, screen, feature)) return unknown_gain_bounds();
  GainBounds best{};
  for (u32 upward = 0; upward < pass_count(feature); ++upward) {
    best = max_bounds(best, screen_pass(p, screen, feature, start_pass(feature, upward), bins));
  }
  return final_gain_bounds(p, screen, best);
}

}  // namespace

void run_on_cpu(CpuLaunch<SubtractAndScreen> launch, const WaveSize* sizes, const TreeScale* scales,
                const Job* jobs, const ChildCounts* total_counts, const u32* bitsets,
                const u32* feature_list, const Feature* features, HistogramBin* pool,
                u8* splittable, f32* gain_upper_bounds, Atomic* gain_lower_bounds) {
  const auto subtract_and_screen = [&](const SplitParams& p, u32 job_number, u32 number) {
    const Job& job = jobs[job_number];
    if (job.kind == job_partition_only) return;
    const ChildCounts counts = total_counts[job_number];
    const Feature& feature = features[number];
    const bool considered = considers_feature(p, &job, counts, number, bitsets, splittable);
    const HistogramBin* sibling = nullptr;
    for (u32 turn = 0; turn < (job.kind == job_expand ? 2U : 1U); ++turn) {
      const u32 side = built_side(job.kind, counts) ^ turn;
      const u32 node = 2 * job_number + side;
      const u64 histogram = histogram_of(&job, counts, side);
      HistogramBin* bins = pool + histogram * p.total_bins + feature.bin_offset;
      HistogramBin& most_freq = bins[feature.most_freq_bin];
      if (considered && turn == 1) {
        subtract(feature, bins, sibling);
      } else if (considered && job.kind != job_search_again) {
        most_freq = feature.most_freq_bin != 0
                        ? most_freq_remainder(p, feature, job.nodes[side], bins)
                        : HistogramBin{};
        sibling = bins;
      }
      GainBounds best{};
      if (considered && is_searched(job.kind, counts, side, p.min_data_in_leaf)) {
        best = feature_gain_bounds(
            p, start_screen(p, job.nodes[side], counts.rows[side], most_freq), feature, bins);
      }
      splittable[histogram * p.features + number] = u8(best.upper > 0);
      gain_upper_bounds[u64{node} * p.features + number] = best.upper;
      if (bits_of(best.lower) > atomic_load(gain_lower_bounds + node) &&
          is_sampled(&job, counts, side, number, bitsets)) {
        atomic_max(gain_lower_bounds + node, bits_of(best.lower));
      }
    }
  };
  for (u32 tree = 0; tree < launch.params.grid.trees; ++tree) {
    const SplitParams p = for_tree(launch.params, scales[tree]);
    const std::size_t tasks = std::size_t{sizes[tree].jobs} * p.listed;
    const std::size_t grain = 1 + std::size_t{2048} * p.features / p.total_bins;
    launch.thread_pool.ranges(tasks, grain, [&](std::size_t begin, std::size_t end) {
      with_simd([&](auto) {
        for (u32 i = u32(begin); i < end; ++i) {
          subtract_and_screen(p, tree * p.grid.max_jobs + i / p.listed, feature_list[i % p.listed]);
        }
      });
    });
  }
}

}  // namespace tanglewood::boost
