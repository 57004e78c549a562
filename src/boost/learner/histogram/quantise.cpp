#include "boost/learner/histogram/quantise.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "boost/learner/histogram/quantise.kernel.h"
#include "kernel/fill.h"
#include "runtime/launch.h"
#include "runtime/simd.h"

namespace tanglewood::boost {

static constexpr std::size_t cpu_grain = 16384;

static void run_on_cpu(CpuLaunch<FindExtremes> launch, const u32* gradients, const u32* hessians,
                       Atomic* extremes) {
  launch.thread_pool.ranges(launch.params.rows, cpu_grain, [&](std::size_t begin, std::size_t end) {
    with_simd([=](auto) {
      u32 gradient = 0;
      u32 hessian = 0;
      u32 highest = 0;
      u32 inverse = 0;
      for (std::size_t row = begin; row < end; ++row) {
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
  });
}

static void run_on_cpu(CpuLaunch<Quantise> launch, const u32* gradients, const u32* hessians,
                       const u32* bag, const u32* extremes, GradientPair* pairs, Atomic* totals) {
  const u32 max_gradient = extremes[largest_gradient];
  const u32 max_hessian = extremes[largest_hessian];
  const auto round = [=](std::size_t begin, std::size_t end, const auto& row_at,
                         GradientPair* __restrict pairs) {
    RowTotals own{};
    for (std::size_t i = begin; i < end; ++i) {
      const std::size_t row = row_at(i);
      const GradientPair pair =
          tally(gradients[row], hessians[row], max_gradient, max_hessian, own);
      pairs[row].gradient = pair.gradient;
      pairs[row].hessian = pair.hessian;
    }
    for (std::size_t i = 0; i < total_count; ++i) add_wide(totals + 2 * i, u64(own.at[i]));
  };
  launch.thread_pool.ranges(launch.params.rows, cpu_grain, [&](std::size_t begin, std::size_t end) {
    with_simd([&](auto) {
      if (bag != nullptr) {
        round(begin, end, [bag](std::size_t i) { return bag[i]; }, pairs);
      } else {
        round(begin, end, [](std::size_t i) { return i; }, pairs);
      }
    });
  });
}

namespace {

using Extremes = std::array<u32, extreme_count>;

struct Summary {
  Extremes extremes;
  RowTotals totals;
};

void require_finite(Queue& queue, const char* what, u32 largest, Span<const f32> values) {
  if (std::isfinite(f32_from_bits(largest))) return;
  const auto own = queue.download(values);
  const auto bad = std::ranges::find_if(own, [](f32 x) { return !std::isfinite(x); });
  if (bad == own.end()) fail("a ", what, " on another worker is not finite");
  fail("the ", what, " of row ", bad - own.begin(), " is ", *bad,
       ": gradients and hessians must be finite as float32");
}

}  // namespace

Quantiser::Quantiser(Queue& queue, u32 rows, Collective* collective)
    : queue_(queue),
      collective_(collective),
      pairs_(queue.allocate<GradientPair>(rows)),
      summary_(queue.allocate<i64>(sizeof(Summary) / sizeof(i64))) {}

RootStats Quantiser::run(Span<const f32> gradients, Span<const f32> hessians, const Bag& bag,
                         double min_divisor, Span<u32> row_index) {
  const u32 rows = u32(pairs_.size());
  const u32 bagged = bag.rows.empty() ? rows : bag.size;
  const u32 groups = std::min(divide_up(rows, 1024U), 8 * queue_.capabilities().compute_units);
  const u32 threads = groups * Quantise::group_size;
  const Span<u32> extremes = summary_.subspan(0, 2).as<u32>();
  const Span<i64> totals = summary_.subspan(2, total_count);

  fill_zero(queue_, summary_);
  launch<FindExtremes>(queue_, groups, {rows, threads}, gradients.as<u32>(), hessians.as<u32>(),
                       extremes.as<Atomic>());
  if (collective_ != nullptr) {
    const auto all = all_gather_values(collective_, queue_.download(extremes));
    Extremes maximum{};
    for (std::size_t i = 0; i < all.size(); ++i) {
      maximum[i % extreme_count] = std::max(maximum[i % extreme_count], all[i]);
    }
    queue_.write(extremes, maximum.data());
  }
  launch<Quantise>(queue_, groups, {bagged, threads, !bag.rows.empty()}, gradients.as<u32>(),
                   hessians.as<u32>(), bag.rows, extremes, pairs_, totals.as<Atomic>());
  Summary summary{};
  queue_.read(summary_.as<Summary>(), &summary);
  std::array<i64, total_count + 1> sums{};
  *std::ranges::copy(summary.totals.at, sums.begin()).out = bagged;
  all_reduce_on_host(collective_, sums);
  std::copy_n(sums.begin(), total_count, summary.totals.at);
  if (sums.back() >> 31 != 0)
    fail("a tree can be grown on fewer than 2^31 rows, not ", sums.back());

  const Extremes& maximum = summary.extremes;
  require_finite(queue_, "gradient", maximum[largest_gradient], gradients);
  require_finite(queue_, "hessian", maximum[largest_hessian], hessians);
  const bool constant = maximum[highest_hessian] == ~maximum[inverse_hessian];
  RootStats root{
      .units = {unit_for(maximum[largest_gradient]), unit_for(maximum[largest_hessian])},
      .totals = {sums[total_gradient], sums[total_hessian]},
      .rows = u32(sums.back()),
      .constant_hessian =
          constant ? to_fixed_point(maximum[highest_hessian], maximum[largest_hessian]) : 0,
      .has_high_words = false};
  if (needs_two_words(summary.totals, root.rows, real(min_divisor) / root.units.hessian)) {
    if (high_words_.empty()) high_words_ = queue_.allocate<GradientPair>(rows);
    const QuantiseToTwoWords::Params p{
        divide_up<u64>(bagged, QuantiseToTwoWords::rows_each), bagged, !bag.rows.empty(),
        spare_bits(sums[total_gradient_size], root.rows),
        constant ? 0 : spare_bits(sums[total_hessian_size], root.rows)};
    fill_zero(queue_, totals);
    launch<QuantiseToTwoWords>(queue_, p, gradients.as<u32>(), hessians.as<u32>(), bag.rows,
                               extremes, pairs_, high_words_, totals.as<Atomic>());
    queue_.read(totals.subspan(0, 2), sums.data());
    all_reduce_on_host(collective_, sums);
    root.totals = {sums[0], sums[1]};
    root.units = {root.units.gradient * power_of_two(-i32(p.extra_gradient_bits)),
                  root.units.hessian * power_of_two(-i32(p.extra_hessian_bits))};
    root.has_high_words = true;
  }
  // Not earlier, since the row index may share memory with the gradients and hessians.
  if (bag.rows.empty()) {
    launch<ListRows>(queue_, {rows}, row_index);
  } else {
    copy<u32>(queue_, bag.rows.subspan(0, bagged), row_index.subspan(0, bagged));
  }
  return root;
}

}  // namespace tanglewood::boost
