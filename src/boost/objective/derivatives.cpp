// The CPU loops take rows in blocks, with no branch inside a block, so that they vectorise.
#include "boost/objective/derivatives.h"

#include <algorithm>
#include <array>
#include <vector>

#include "boost/costs.h"
#include "runtime/interrupt.h"
#include "runtime/launch.h"
#include "runtime/simd.h"

namespace tanglewood::boost {
namespace {

constexpr u64 block_rows = 256;
constexpr auto ones = [] {
  std::array<f32, block_rows> values{};
  values.fill(1);
  return values;
}();

void rows_of(RowDerivatives::Params p, const Real* scores, const f32* labels, const f32* weights,
             f32* __restrict gradients, f32* __restrict hessians) {
  for (u64 i = 0; i < p.count; ++i) {
    RowDerivatives::item(i, p, scores, labels, weights, gradients, hessians);
  }
}

template <u32 Chosen>
void block_of(u64 count, Coefficients coefficients, const Real* scores, const f32* labels,
              const f32* weights, f32* gradients, f32* hessians) {
  with_simd([=](auto) {
    rows_of({count, Chosen, 1, coefficients}, scores, labels, weights, gradients, hessians);
  });
}

constexpr auto blocks = []<u32... Each>(std::integer_sequence<u32, Each...>) {
  return std::array{&block_of<Each>...};
}(std::make_integer_sequence<u32, formulas>{});

/// `powers` is scratch for a block of each class.
void softmax_block(SoftmaxDerivatives::Params p, u64 count, const Real* __restrict scores,
                   const f32* __restrict labels, const f32* __restrict weights,
                   u32* __restrict gradients, u32* __restrict hessians, Real* __restrict powers) {
  std::array<double, block_rows> largest;
  std::array<double, block_rows> totals{};
  for (u64 i = 0; i < count; ++i) largest[i] = scores[i].value;
  for (u64 k = 1; k < p.classes; ++k) {
    for (u64 i = 0; i < count; ++i) largest[i] = max_of(largest[i], scores[k * p.count + i].value);
  }
  for (u64 k = 0; k < p.classes; ++k) {
    for (u64 i = 0; i < count; ++i) {
      const double power = exponential(scores[k * p.count + i] - real(largest[i])).value;
      powers[k * block_rows + i].value = power;
      totals[i] += power;
    }
  }
  for (u64 k = 0; k < p.classes; ++k) {
    for (u64 i = 0; i < count; ++i) {
      const Derivatives d = softmax_derivatives(powers[k * block_rows + i] / real(totals[i]),
                                                labels[i] == f32(k), p.factor, real(weights[i]));
      gradients[k * p.count + i] = bits_of(to_f32(d.gradient));
      hessians[k * p.count + i] = bits_of(to_f32(d.hessian));
    }
  }
}

}  // namespace

static void run_on_cpu(CpuLaunch<RowDerivatives> launch, const Real* scores, const f32* labels,
                       const f32* weights, f32* gradients, f32* hessians) {
  const auto& p = launch.params;
  launch.thread_pool.ranges(p.count, 8192, [&](u64 begin, u64 end) {
    for (u64 at = begin; at < end; at += block_rows) {
      blocks[p.formula](std::min(block_rows, end - at), p.coefficients, scores + at, labels + at,
                        p.weighted != 0 ? weights + at : ones.data(), gradients + at,
                        hessians + at);
    }
  });
}

static void run_on_cpu(CpuLaunch<SoftmaxDerivatives> launch, const Real* scores, const f32* labels,
                       const f32* weights, u32* gradients, u32* hessians) {
  const auto& p = launch.params;
  const u64 blocks_between_polls = divide_up(1024U, p.classes);
  launch.thread_pool.ranges(p.count, divide_up(8192U, p.classes), [&](u64 begin, u64 end) {
    std::vector<Real> powers(p.classes * block_rows);
    with_simd([&](auto) {
      for (u64 at = begin; at < end; at += block_rows) {
        softmax_block(p, std::min(block_rows, end - at), scores + at, labels + at,
                      p.weighted != 0 ? weights + at : ones.data(), gradients + at, hessians + at,
                      powers.data());
        if (at / block_rows % blocks_between_polls == 0) poll_in_task();
      }
    });
  });
}

DeviceTargets device_targets(Queue& queue, const Targets& targets) {
  // New labels are written over the old, but new weights may move.
  const Array<f32> weights = queue.upload(targets.weights);
  if (!queue.capabilities().runs_cpu_loops) return {queue.upload(targets.labels), weights};
  const Buffer labels{const_cast<f32*>(targets.labels.data()), 0,
                      targets.labels.size() * sizeof(f32)};
  return {{nullptr, Span<f32>(labels)}, weights};
}

void row_derivatives(Queue& queue, Formula formula, Coefficients coefficients,
                     const DeviceTargets& targets, Span<const Real> scores, Span<f32> gradients,
                     Span<f32> hessians) {
  launch<RowDerivatives>(queue, cost_of_formulas(scores.size()),
                         {targets.rows(), formula, targets.weighted(), coefficients}, scores,
                         targets.labels, targets.weights, gradients, hessians);
}

void softmax_derivatives(Queue& queue, u32 classes, const DeviceTargets& targets,
                         Span<const Real> scores, Span<f32> gradients, Span<f32> hessians) {
  const Real factor = real(classes) / real(classes - 1);
  launch<SoftmaxDerivatives>(
      queue, cost_of_formulas(scores.size()), {targets.rows(), classes, targets.weighted(), factor},
      scores, targets.labels, targets.weights, gradients.as<u32>(), hessians.as<u32>());
}

}  // namespace tanglewood::boost
