#include "boost/distribution/quantiles.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "boost/distribution/likelihood.kernel.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost {
namespace {

double normal_quantile(double alpha) {
  if (alpha == 0.5) return 0;
  const Real log_tail = logarithm(real(std::min(alpha, 1 - alpha)));
  double low = 0;
  double high = 40;
  for (int pass = 0; pass < 64; ++pass) {
    const double middle = (low + high) / 2;
    (normal_log_above(real(middle)) > log_tail ? low : high) = middle;
  }
  return alpha < 0.5 ? -low : low;
}

/// The regularised incomplete beta function, divided by x^a (1 - x)^b / B(a, b). Its continued
/// fraction (DLMF 8.17.22) is quick for x below (a + 1) / (a + b + 2).
double beta_fraction(double a, double b, double x) {
  double value = 1;
  double upper = 1;
  double lower = 0;
  for (int n = 1; n < 100'000; ++n) {
    const int m = n / 2;
    const double above = n % 2 == 0 ? m * (b - m) : -(a + m) * (a + b + m);
    const double term = above * x / ((a + n - 1) * (a + n));
    lower = 1 / (1 + term * lower);
    upper = 1 + term / upper;
    value *= upper * lower;
    if (n % 2 != 0 && std::abs(upper * lower - 1) < 1e-14) break;
  }
  return 1 / (a * value);
}

/// The probability of `count` or less.
double cumulative_probability(NegativeBinomial d, double count) {
  const double size = d.size.value;
  const double success = size / (size + d.mean.value);
  const double failure = d.mean.value / (size + d.mean.value);
  const double factor =
      exponential(log_probability(d, real(count))).value * failure * (count + size);
  return success < (size + 1) / (size + count + 3)
             ? factor * beta_fraction(size, count + 1, success)
             : 1 - factor * beta_fraction(count + 1, size, failure);
}

/// The least count whose cumulative probability reaches `alpha`, given one that falls short.
double negative_binomial_quantile(NegativeBinomial d, double alpha, double low) {
  const auto reaches = [&](double count) { return !(cumulative_probability(d, count) < alpha); };
  double high = std::max(std::floor(d.mean.value), low + 1);
  for (double step = std::ceil(std::sqrt(high + 1)); !reaches(high); step *= 2) {
    low = high;
    high += step;
  }
  for (;;) {
    const double middle = std::floor((low + high) / 2);
    if (!(low < middle && middle < high)) return high;
    (reaches(middle) ? high : low) = middle;
  }
}

}  // namespace

void check_quantile_levels(std::span<const double> alphas) {
  if (alphas.empty()) fail("alpha needs at least one value");
  for (std::size_t i = 0; i < alphas.size(); ++i) {
    const double alpha = alphas[i];
    if (!(alpha > 0 && alpha < 1)) fail("a quantile needs alpha in (0, 1), but alpha=", alpha);
    if (i == 0 || alpha > alphas[i - 1]) continue;
    if (alpha == alphas[i - 1]) fail("alpha must rise, but ", alpha, " is repeated");
    fail("alpha must be sorted in rising order, but ", alpha, " follows ", alphas[i - 1]);
  }
}

void find_quantiles(const ThreadPool& thread_pool, Link link, std::span<const double> scores,
                    std::span<const double> alphas, std::span<double> quantiles) {
  std::vector<double> deviations(alphas.size());
  std::ranges::transform(alphas, deviations.begin(), normal_quantile);
  thread_pool.ranges(scores.size() / 2, 256, [&](u64 begin, u64 end) {
    for (u64 row = begin; row < end; ++row) {
      const Real location = real(scores[2 * row]);
      const Real spread = real(scores[2 * row + 1]);
      const std::span<double> own = quantiles.subspan(row * alphas.size(), alphas.size());
      for (std::size_t i = 0; i < own.size(); ++i) {
        if (link.kind == link_negative_binomial) {
          own[i] = negative_binomial_quantile(negative_binomial(location, spread), alphas[i],
                                              i == 0 ? -1 : own[i - 1] - 1);
        } else {
          const Real normal = location + exponential(spread) * real(deviations[i]);
          own[i] = (link.kind == link_lognormal ? exponential(normal) : normal).value;
        }
      }
      if (row % 256 == 0) poll_in_task();
    }
  });
}

}  // namespace tanglewood::boost
