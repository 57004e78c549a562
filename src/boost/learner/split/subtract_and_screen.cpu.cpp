#include "boost/learner/split/subtract_and_screen.cpu.h"

#include <array>

#include "runtime/simd.h"

namespace tanglewood::boost {
namespace {

/// The usual bin, as what the others leave of the node's totals.
Bin usual_remainder(const Searching& p, const Feature& feature, const Node& node, Bin* bins) {
  bins[feature.usual_bin] = {};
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
  return usual_bin_of(node.gradient - gradient, hessian);
}

void subtract(const Feature& feature, Bin* __restrict whole, const Bin* __restrict part) {
  const Bin usual = usual_difference(whole[feature.usual_bin], part[feature.usual_bin]);
  whole[feature.usual_bin] = part[feature.usual_bin];  // it holds no integers, and might overflow
  for (std::size_t bin = 0; bin < feature.bins; ++bin) {
    whole[bin].gradient -= part[bin].gradient;
    whole[bin].hessian -= part[bin].hessian;
  }
  whole[feature.usual_bin] = usual;
}

/// The bins that a pass adds, in its order, and then their running sums.
struct Steps {
  std::array<i64, most_screened_bins> gradients;
  std::array<i64, most_screened_bins> hessians;
  std::array<u32, most_screened_bins> rows;
};

Prospect screen_pass(const Searching& p, Screen screen, const Feature& feature, Pass pass,
                     const Bin* bins) {
  // Whole vectors. A step that adds nothing only repeats the split before it.
  const std::size_t count = std::size_t{divide_up(pass.steps, 16U)} * 16;
  const std::size_t first = pass.upward != 0 ? 0 : 1;
  Steps own;
  const auto put = [&](std::size_t at, Bin bin) {
    own.gradients[at] = bin.gradient;
    own.hessians[at] = bin.hessian;
  };
  // Steps lie in rising order of bins, whichever way the pass goes.
  for (std::size_t at = count - 16; at < count; ++at) put(at, {});
  for (std::size_t at = 0; at < pass.steps; ++at) put(at, bins[first + at]);
  if (feature.usual_bin != 0 && feature.usual_bin - first < pass.steps) {
    put(feature.usual_bin - first, screen.usual);
  }
  if (pass.skipped - first < pass.steps) put(pass.skipped - first, {});

  // Conversions have loops of their own, since only AVX-512 can vectorise them.
  std::array<std::array<f32, most_screened_bins>, 4> rounded;
  for (std::size_t at = 0; at < count; ++at) rounded[0][at] = f32(own.hessians[at]);
  u32 signs = 0;
  u32 slack = 0;
  for (std::size_t at = 0; at < count; ++at) {
    const Guess guess = guess_rows(screen, rounded[0][at]);
    own.rows[at] = guess.least;
    slack += guess.slack;
    signs |= bits_of(rounded[0][at]);
  }
  Bin sum{};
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
  if (!rises_within(screen.whole.hessian, sum.hessian, i32(signs) < 0)) return undecided();
  for (std::size_t at = 0; at < count; ++at) {
    const Sides sides = sides_of(screen, own.gradients[at], own.hessians[at]);
    rounded[0][at] = sides.own_gradient;
    rounded[1][at] = sides.own_hessian;
    rounded[2][at] = sides.rest_gradient;
    rounded[3][at] = sides.rest_hessian;
  }

  // Scores are not negative, so their bits order as they do, and integer maxima vectorise.
  u32 ceiling = 0;
  u32 attained = 0;
  const Searching rules = p;
  for (std::size_t at = 0; at < count; ++at) {
    const Sides sides{rounded[0][at], rounded[1][at], rounded[2][at], rounded[3][at]};
    const Prospect split = prospect_of(rules, screen, sides, {own.rows[at], slack});
    ceiling = max_of(ceiling, bits_of(split.ceiling));
    attained = max_of(attained, bits_of(split.attained));
  }
  return {f32_from_bits(ceiling), f32_from_bits(attained)};
}

Prospect prospect(const Searching& p, Screen screen, const Feature& feature, const Bin* bins) {
  if (!can_screen(p, screen, feature)) return undecided();
  Prospect best{};
  for (u32 upward = 0; upward < pass_count(feature); ++upward) {
    best = better(best, screen_pass(p, screen, feature, start_pass(feature, upward), bins));
  }
  return concluded(p, screen, best);
}

}  // namespace

void run_on_cpu(CpuLaunch<SurveyFeatures> launch, const Job* jobs, const Tally* tallies,
                const u32* words, const Feature* features, Bin* pool, u8* splittable, f32* ceilings,
                Atomic* bars) {
  const Searching& p = launch.params;
  const auto survey = [&](u32 job_number, u32 number) {
    const Job& job = jobs[job_number];
    if (job.work == work_finish) return;
    const Tally tally = tallies[job_number];
    const Feature& feature = features[number];
    const bool tried = is_tried(p, &job, tally, number, words, splittable);
    const Bin* sibling = nullptr;
    for (u32 turn = 0; turn < (job.work == work_expand ? 2U : 1U); ++turn) {
      const u32 side = summed_side(job.work, tally) ^ turn;
      const u32 node = 2 * job_number + side;
      const u64 histogram = histogram_of(&job, tally, side);
      Bin* bins = pool + histogram * p.slots + feature.first_slot;
      Bin& usual = bins[feature.usual_bin];
      if (tried && turn == 1) {
        subtract(feature, bins, sibling);
      } else if (tried && job.work != work_revisit) {
        usual = feature.usual_bin != 0 ? usual_remainder(p, feature, job.nodes[side], bins) : Bin{};
        sibling = bins;
      }
      Prospect best{};
      if (tried && is_searched(job.work, tally, side, p.least_in_leaf)) {
        best =
            prospect(p, start_screen(p, job.nodes[side], tally.rows[side], usual), feature, bins);
      }
      splittable[histogram * p.features + number] = u8(best.ceiling > 0);
      ceilings[u64{node} * p.features + number] = best.ceiling;
      if (bits_of(best.attained) > atomic_load(bars + node) &&
          is_drawn(&job, tally, side, number, words)) {
        atomic_max(bars + node, bits_of(best.attained));
      }
    }
  };
  const std::size_t grain = 1 + std::size_t{2048} * p.features / p.slots;
  launch.thread_pool.ranges(launch.groups, grain, [&](std::size_t begin, std::size_t end) {
    with_simd([&](auto) {
      for (u32 i = u32(begin); i < end; ++i) survey(i / p.features, i % p.features);
    });
  });
}

}  // namespace tanglewood::boost
