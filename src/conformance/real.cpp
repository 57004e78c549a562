#include <limits>
#include <random>

#include "conformance/real.kernel.h"
#include "conformance/table.h"
#include "runtime/launch.h"

namespace tanglewood {
namespace {

std::vector<Real> operand_pairs() {
  using Limits = std::numeric_limits<f64>;
  std::vector<Real> edges{real_nan()};
  for (const f64 size : {0.0, Limits::denorm_min(), Limits::min(), 1e-40, 1e-9, 1.0, 709.5, 744.0,
                         1e39, Limits::max(), Limits::infinity()}) {
    edges.insert(edges.end(), {real(size), real(-size)});
  }
  std::vector<Real> pairs;
  for (const Real a : edges) {
    for (const Real b : edges) pairs.insert(pairs.end(), {a, b});
  }
  std::mt19937_64 random(1);
  std::normal_distribution<f64> ordinary(0, 4);
  for (int i = 0; i < 1000; ++i) {
    pairs.insert(pairs.end(), {real_from_bits(random()), real_from_bits(random()),
                               real(ordinary(random)), real(ordinary(random))});
  }
  return pairs;
}

std::vector<u64> bits_with_one_nan(const std::vector<Real>& values) {
  std::vector<u64> bits;
  bits.reserve(values.size());
  for (const Real value : values) bits.push_back(bits_of(is_nan(value) ? real_nan() : value));
  return bits;
}

const Conformance same_bits("real/the host's bits", [](Queue& queue) {
  const std::vector<Real> operands = operand_pairs();
  const auto count = u32(operands.size() / 2);
  std::vector<Real> expected(std::size_t{count} * ProbeReal::answers);
  for (u32 i = 0; i < count; ++i) ProbeReal::item(i, {count}, operands.data(), expected.data());
  const auto results = queue.allocate<Real>(expected.size());
  launch<ProbeReal>(queue, {count}, queue.upload(operands), results);
  expect_equal("bits", bits_with_one_nan(queue.download(results)), bits_with_one_nan(expected));
});

}  // namespace
}  // namespace tanglewood
