#include "boost/learner/split/subtract_and_screen.cpu.h"

#include <array>
#include <bit>
#include <utility>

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

/// `f32(x)` to within the screen's margin. Only AVX-512 and NEON convert vectors of 64-bit
/// integers, so elsewhere each half is put into the significand of a double.
template <std::size_t VectorBytes>
f32 rounded(i64 x) {
  if constexpr (VectorBytes != 32) return f32(x);
  const f64 high = f64_from_bits(u64(x) >> 32 ^ 0x4530000080000000UL) - (0x1p84 + 0x1p63 + 0x1p52);
  return f32(high + f64_from_bits((u64(x) & 0xffffffffU) | 0x4330000000000000UL));
}

constexpr std::size_t vector_steps = 16;

/// 1.5 * 2^52. An integer of under 2^51 in size adds to these bits as it does to their value.
constexpr u64 bias = 0x4338000000000000UL;

bool stays_exact(u64 biased) { return (biased ^ bias) >> 52 == 0; }

/// The sums of the bins before each, plus the bias.
struct PrefixSums {
  PrefixSums(const HistogramBin* bins, std::size_t steps, std::size_t count) {
    using BinVector = u64 __attribute__((vector_size(16)));
    BinVector sum{bias, bias};
    BinVector changed{};
#pragma GCC unroll 4
    for (std::size_t at = 0; at < steps; ++at) {
      gradients[at] = sum[0];
      hessians[at] = sum[1];
      sum += std::bit_cast<BinVector>(bins[at]);
      changed |= sum ^ bias;
    }
    for (std::size_t at = steps; at <= count; ++at) {
      gradients[at] = sum[0];
      hessians[at] = sum[1];
    }
    are_exact = stays_exact((changed[0] | changed[1]) ^ bias);
  }

  std::array<u64, max_screened_bins + 1> gradients;
  std::array<u64, max_screened_bins + 1> hessians;
  bool are_exact;  // as the bits of doubles
};

/// `bins` are those that the pass adds, in ascending order whichever way it goes.
template <std::size_t VectorBytes>
GainBounds screen_pass(const SplitParams& params, FeatureScreen screen, Pass pass,
                       const HistogramBin* bins) {
  // Whole vectors. A step that adds nothing only repeats the split before it.
  const std::size_t count = divide_up<std::size_t>(pass.steps, vector_steps) * vector_steps;
  const PrefixSums sums(bins, pass.steps, count);
  const HistogramBin sum{i64(sums.gradients[count] - bias), i64(sums.hessians[count] - bias)};

  // A split is the same from either side, so the left one is taken as scanned. Going down, it also
  // holds the rows that no step adds, and the slack is on the other side of its estimate.
  const bool upward = pass.upward != 0;
  const std::size_t offset = pass.upward;
  const HistogramBin whole = screen.whole;
  const HistogramBin first =
      upward ? HistogramBin{}
             : HistogramBin{whole.gradient - sum.gradient, whole.hessian - sum.hessian};
  std::array<std::array<f32, max_screened_bins>, 4> sides;
  // With levels, rows are estimated from the sums, and not bin by bin.
  const bool has_levels = params.hessian_step != 0;
  const std::size_t counted = has_levels ? 0 : count;
  std::array<f32, max_screened_bins> added;
  const auto round_all = [&](const auto& number, const auto& round) {
    const auto round_sides = [&](const u64* prefixes, i64 start, i64 total, f32* left, f32* right) {
      const auto origin = number(bias - start);
      const auto end = origin + (number(bias + total) - number(bias));
      for (std::size_t at = 0; at < count; ++at) {
        left[at] = round(number(prefixes[at + offset]) - origin);
        right[at] = round(end - number(prefixes[at + offset]));
      }
    };
    round_sides(sums.gradients.data(), first.gradient, whole.gradient, sides[0].data(),
                sides[2].data());
    round_sides(sums.hessians.data(), first.hessian, whole.hessian, sides[1].data(),
                sides[3].data());
    for (std::size_t at = 0; at < counted; ++at) {
      added[at] = round(number(sums.hessians[at + 1]) - number(sums.hessians[at]));
    }
  };
  // The sums of up to a million rows, in one word, need no conversion to doubles.
  if (sums.are_exact && stays_exact(bias + whole.gradient) && stays_exact(bias + whole.hessian) &&
      stays_exact(bias - first.gradient) && stays_exact(bias - first.hessian)) {
    round_all([](u64 bits) { return f64_from_bits(bits); }, [](f64 x) { return f32(x); });
  } else {
    round_all([](u64 bits) { return bits; }, [](u64 x) { return rounded<VectorBytes>(i64(x)); });
  }

  std::array<u32, max_screened_bins + 1> rows;
  u32 signs = 0;
  u32 slack = 0;
  for (std::size_t at = 0; at < counted; ++at) {
    const CountEstimate estimate = estimate_count(screen, added[at]);
    rows[at] = estimate.min_count;
    slack += estimate.slack;
    signs |= bits_of(added[at]);
  }
  if (!sums_stay_in_range(whole.hessian, sum.hessian, i32(signs) < 0)) return unknown_gain_bounds();
  u32 total_rows = 0;
#pragma GCC unroll 8
  for (std::size_t at = 0; at < counted; ++at) total_rows += std::exchange(rows[at], total_rows);
  rows[count] = total_rows;
  const u32 first_rows = upward ? 0 : u32(screen.rows) - total_rows - slack;

  const SplitParams p = params;
  const auto sums_at = [&](std::size_t at) {
    return SplitSums{sides[0][at], sides[1][at], sides[2][at], sides[3][at]};
  };
  const auto bounds_at = [&](std::size_t at) {
    const CountEstimate scanned = has_levels ? estimate_count(screen, sides[1][at])
                                             : CountEstimate{first_rows + rows[at + offset], slack};
    return split_gain_bounds(p, screen, sums_at(at), scanned);
  };
  // One side only grows and the other only shrinks, so every split between two that are certainly
  // valid is so too, and both its bounds are its score.
  std::size_t begin = 0;
  std::size_t end = count;
  while (begin < end && !(bounds_at(begin).lower > 0)) begin += vector_steps;
  while (begin < end && !(bounds_at(end - 1).lower > 0)) end -= vector_steps;

  // Scores are not negative, so their bits order as they do, and integer maxima vectorise.
  u32 lower = 0;
  for (std::size_t at = begin; at < end; ++at) {
    lower = max_of(lower, bits_of(screened_score(p.screen_params, sums_at(at))));
  }
  u32 upper = lower;
  for (const auto& [from, to] : {std::pair(std::size_t{0}, begin), std::pair(end, count)}) {
    for (std::size_t at = from; at < to; ++at) {
      const GainBounds split = bounds_at(at);
      upper = max_of(upper, bits_of(split.upper));
      lower = max_of(lower, bits_of(split.lower));
    }
  }
  return {f32_from_bits(upper), f32_from_bits(lower)};
}

/// For the time of the screen, the bins hold the integers that a pass adds.
template <std::size_t VectorBytes>
GainBounds feature_gain_bounds(const SplitParams& p, FeatureScreen screen, const Feature& feature,
                               HistogramBin* bins) {
  if (!can_screen(p, screen, feature)) return unknown_gain_bounds();
  const u32 skipped = start_pass(feature, 0).skipped;
  const HistogramBin most_freq = std::exchange(bins[feature.most_freq_bin], screen.most_freq);
  const HistogramBin zeros = skipped != absent ? std::exchange(bins[skipped], {}) : HistogramBin{};
  GainBounds best{};
  for (u32 upward = 0; upward < pass_count(feature); ++upward) {
    best = max_bounds(best, screen_pass<VectorBytes>(p, screen, start_pass(feature, upward),
                                                     bins + (1 - upward)));
  }
  if (skipped != absent) bins[skipped] = zeros;
  bins[feature.most_freq_bin] = most_freq;
  return final_gain_bounds(p, screen, best);
}

}  // namespace

void run_on_cpu(CpuLaunch<SubtractAndScreen> launch, const WaveSize* sizes, const TreeScale* scales,
                const Job* jobs, const ChildCounts* total_counts, const u32* bitsets,
                const u32* feature_list, const Feature* features, HistogramBin* pool,
                u8* splittable, f32* gain_upper_bounds, Atomic* gain_lower_bounds) {
  const auto subtract_and_screen = [&](auto simd, const SplitParams& p, u32 job_number,
                                       u32 number) {
    const Job& job = jobs[job_number];
    if (job.kind == job_partition_only) return;
    const ChildCounts counts = total_counts[job_number];
    const Feature& feature = features[number];
    const bool considered = considers_feature(p, &job, counts, number, bitsets, splittable);
    const HistogramBin* sibling = nullptr;
    for (u32 turn = 0; turn < (searches_both(job.kind) ? 2U : 1U); ++turn) {
      const u32 side = built_side(job.kind, counts) ^ turn;
      const u32 node = 2 * job_number + side;
      const u64 histogram = histogram_of(&job, counts, side);
      HistogramBin* bins = pool + histogram * p.total_bins + feature.bin_offset;
      HistogramBin& most_freq = bins[feature.most_freq_bin];
      const bool is_fresh = considered && (job.kind == job_root || job.kind == job_expand);
      if (is_fresh && turn == 1) {
        subtract(feature, bins, sibling);
      } else if (is_fresh) {
        most_freq = feature.most_freq_bin != 0
                        ? most_freq_remainder(p, feature, job.nodes[side], bins)
                        : HistogramBin{};
        sibling = bins;
      }
      GainBounds best{};
      if (considered && is_searched(job.kind, counts, side, p.min_data_in_leaf)) {
        best = feature_gain_bounds<decltype(simd)::bytes>(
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
      with_simd([&](auto simd) {
        for (u32 i = u32(begin); i < end; ++i) {
          subtract_and_screen(simd, p, tree * p.grid.max_jobs + i / p.listed,
                              feature_list[i % p.listed]);
        }
      });
    });
  }
}

}  // namespace tanglewood::boost
