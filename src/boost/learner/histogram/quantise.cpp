#include "boost/learner/histogram/quantise.h"

#include <algorithm>
#include <cmath>

#include "boost/learner/grow/wave.h"
#include "boost/learner/histogram/levels.kernel.h"
#include "kernel/fill.h"
#include "runtime/launch.h"
#include "runtime/simd.h"

namespace tanglewood::boost {
namespace {

constexpr std::size_t cpu_grain = 16384;

void find_extremes(const u32* gradients, const u32* hessians, std::size_t rows, Atomic* extremes) {
  with_simd([=](auto) {
    u32 gradient = 0;
    u32 hessian = 0;
    u32 highest = 0;
    u32 inverse = 0;
    for (std::size_t row = 0; row < rows; ++row) {
      gradient = max_of(gradient, without_sign(gradients[row]));
      hessian = max_of(hessian, without_sign(hessians[row]));
      highest = max_of(highest, hessians[row]);
      inverse = max_of(inverse, ~hessians[row]);
    }
    atomic_max(extremes + largest_gradient, gradient);
    atomic_max(extremes + largest_hessian, hessian);
    atomic_max(extremes + highest_hessian, highest);
    atomic_max(extremes + inverse_hessian, inverse);
  });
}

void quantise_tree(const ThreadPool& thread_pool, u32 bagged, const u32* gradients,
                   const u32* hessians, const u32* bag, const u32* extremes, GradientPair* pairs,
                   Atomic* totals) {
  const u32 max_gradient = extremes[largest_gradient];
  const u32 max_hessian = extremes[largest_hessian];
  const auto round = [=](std::size_t begin, std::size_t end, const auto& row_of,
                         GradientPair* __restrict pairs) {
    RowTotals own{};
    for (std::size_t i = begin; i < end; ++i) {
      const std::size_t row = row_of(i);
      const GradientPair pair =
          tally(gradients[row], hessians[row], max_gradient, max_hessian, own);
      pairs[row].gradient = pair.gradient;
      pairs[row].hessian = pair.hessian;
    }
    for (std::size_t i = 0; i < total_count; ++i) add_wide(totals + 2 * i, u64(own.at[i]));
  };
  thread_pool.ranges(bagged, cpu_grain, [&](std::size_t begin, std::size_t end) {
    with_simd([&](auto) {
      if (bag != nullptr) {
        round(begin, end, [bag](std::size_t i) { return bag[i]; }, pairs);
      } else {
        round(begin, end, [](std::size_t i) { return i; }, pairs);
      }
    });
  });
}

}  // namespace

static void run_on_cpu(CpuLaunch<FindExtremes> launch, const u32* gradients, const u32* hessians,
                       Atomic* extremes) {
  const QuantiseParams p = launch.params;
  for (std::size_t tree = 0; tree < p.grid.trees; ++tree) {
    launch.thread_pool.ranges(p.rows, cpu_grain, [&](std::size_t begin, std::size_t end) {
      const std::size_t first = tree * p.rows + begin;
      find_extremes(gradients + first, hessians + first, end - begin,
                    extremes + tree * extreme_count);
    });
  }
}

static void run_on_cpu(CpuLaunch<Quantise> launch, const u32* gradients, const u32* hessians,
                       const u32* bag, const u32* bag_size, const u32* extremes,
                       GradientPair* pairs, Atomic* totals) {
  const QuantiseParams p = launch.params;
  for (std::size_t tree = 0; tree < p.grid.trees; ++tree) {
    const std::size_t first = tree * p.rows;
    const TreeRows rows = rows_of_tree(u32(tree), p.trees_per_bag, p.rows, bag_size);
    quantise_tree(launch.thread_pool, rows.count, gradients + first, hessians + first,
                  bag + rows.bag_offset, extremes + tree * extreme_count, pairs + first,
                  totals + 2 * tree * total_count);
  }
}

static void run_on_cpu(CpuLaunch<RoundToLevels> launch, const u32* gradients, const u32* hessians,
                       const u32* bag, const u32* bag_size, const u32* extremes,
                       GradientPair* pairs, Atomic* totals) {
  const RoundToLevels::Params p = launch.params;
  for (std::size_t tree = 0; tree < p.table.grid.trees; ++tree) {
    const std::size_t first = tree * p.table.rows;
    const TreeRows rows = rows_of_tree(u32(tree), p.table.trees_per_bag, p.table.rows, bag_size);
    const LevelScale scale = level_scale(extremes + tree * extreme_count, p.levels);
    const auto rounding = RoundToLevels::rounding_of(p, scale, u32(tree));
    launch.thread_pool.ranges(rows.count, cpu_grain, [&](std::size_t begin, std::size_t end) {
      HistogramBin sums{};
      for (std::size_t i = begin; i < end; ++i) {
        const u32 row = row_at(rows, bag, u32(i));
        const GradientPair pair = RoundToLevels::levels_of(p, rounding, row, gradients[first + row],
                                                           hessians[first + row]);
        pairs[first + row] = pair;
        sums = {sums.gradient + pair.gradient, sums.hessian + pair.hessian};
      }
      const RowTotals own = RoundToLevels::totals_of(sums, i64(end - begin), scale);
      for (std::size_t i = 0; i < total_count; ++i) {
        add_wide(totals + 2 * (tree * total_count + i), u64(own.at[i]));
      }
    });
  }
}

Quantiser::Quantiser(Queue& queue, u32 rows, u32 max_trees, Collective* collective)
    : queue_(queue),
      rows_(rows),
      collective_(collective),
      pairs_(queue.allocate<GradientPair>(u64{max_trees} * rows)),
      summary_(queue.allocate<i64>(u64{max_trees} * (4 + total_count))) {
  const std::size_t pair = 2 * std::size_t{max_trees};
  wide_totals_ = summary_.subspan(0, pair).as<HistogramBin>();
  extremes_ = summary_.subspan(pair, pair).as<u32>();
  totals_ = summary_.subspan(2 * pair, summary_.size() - 2 * pair).as<RowTotals>();
}

void Quantiser::configure(const Parameters& parameters) {
  levels_ = parameters.use_quantized_grad ? parameters.num_grad_quant_bins : 0;
  is_stochastic_ = parameters.stochastic_rounding;
  seed_ = u32(parameters.seed);
}

/// A worker whose memory was planned anew has lost its high words, and must keep step with the
/// rest.
void Quantiser::allreduce_extremes() {
  std::vector<u32> maxima = queue_.download(extremes_);
  maxima.push_back(has_high_words_);
  const std::vector<u32> all = all_gather_values(collective_, maxima);
  for (std::size_t i = 0; i < all.size(); ++i) {
    maxima[i % maxima.size()] = std::max(maxima[i % maxima.size()], all[i]);
  }
  queue_.write(extremes_, maxima.data());
  if (maxima.back() != 0 && !has_high_words_) allocate_high_words();
}

void Quantiser::run(const TreeInputs& inputs, Real min_divisor, u32 first_tree) {
  const u32 groups = std::min(divide_up(rows_, 1024U),
                              divide_up(8 * queue_.capabilities().compute_units, inputs.trees));
  const QuantiseParams p{{inputs.trees, 0, groups, 0}, rows_, inputs.trees_per_bag()};
  const Span<const u32> gradients = inputs.gradients.as<u32>();
  const Span<const u32> hessians = inputs.hessians.as<u32>();
  fill_zero(queue_, summary_);
  launch<FindExtremes>(queue_, groups_of(p.grid), p, gradients, hessians, extremes_.as<Atomic>());
  if (collective_ != nullptr) allreduce_extremes();
  const auto round = [&]<class Kernel>(Kernel, Kernel::Params params) {
    launch<Kernel>(queue_, groups_of(p.grid), params, gradients, hessians, inputs.bag.rows,
                   inputs.bag.size, extremes_, pairs_, totals_.as<Atomic>());
  };
  // A launch can be replayed only if its parameters repeat.
  levels_ == 0 ? round(Quantise{}, p)
               : round(RoundToLevels{}, {p, inputs.first_row, levels_, is_stochastic_, seed_,
                                         is_stochastic_ ? first_tree : 0});
  if (collective_ != nullptr) collective_->all_reduce(queue_, totals_.as<i64>());
  if (!has_high_words_) return;
  const u64 runs = inputs.trees * divide_up<u64>(rows_, QuantiseToTwoWords::rows_each);
  launch<QuantiseToTwoWords>(queue_, {runs, min_divisor, p}, gradients, hessians, inputs.bag.rows,
                             inputs.bag.size, extremes_, totals_, pairs_, high_words_,
                             wide_totals_.as<Atomic>());
  if (collective_ != nullptr) collective_->all_reduce(queue_, wide_totals_.as<i64>());
}

void Quantiser::report_not_finite(const TreeInputs& inputs) const {
  const std::vector<u32> extremes = queue_.download(extremes_);
  const auto largest = std::ranges::find_if(extremes, [&](const u32& bits) {
    return (&bits - extremes.data()) % extreme_count <= largest_hessian && !is_finite_f32(bits);
  });
  const auto index = std::size_t(largest - extremes.begin());
  const bool is_hessian = index % extreme_count == largest_hessian;
  const char* what = is_hessian ? "hessian" : "gradient";
  const std::vector<f32> own = queue_.download((is_hessian ? inputs.hessians : inputs.gradients)
                                                   .subspan(index / extreme_count * rows_, rows_));
  const auto bad = std::ranges::find_if(own, [](f32 x) { return !std::isfinite(x); });
  if (bad == own.end()) fail("a ", what, " on another worker is not finite");
  fail("the ", what, " of row ", bad - own.begin(), " is ", *bad,
       ": gradients and hessians must be finite as float32");
}

}  // namespace tanglewood::boost
