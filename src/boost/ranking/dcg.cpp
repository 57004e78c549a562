#include "boost/ranking/dcg.h"

#include "boost/parameters.h"
#include "kernel/real_math.kernel.h"

namespace tanglewood::boost {

Dcg::Dcg(const Parameters& parameters, const TargetChecks& check, u32 positions) {
  for (const double gain : parameters.label_gain) gains.push_back(real(gain));
  if (gains.empty()) {
    for (u32 label = 0; label < 31; ++label) gains.push_back(real((1U << label) - 1));
  }
  check.has_queries();
  check.whole_labels_below(gains.size(), "to have an entry in label_gain");
  for (u32 position = 0; position < positions; ++position) {
    discounts.push_back(logarithm(real(2)) / logarithm(real(position + 2)));
  }
}

std::vector<Real> Dcg::inverse_max_dcgs(const ThreadPool& thread_pool, const Targets& targets,
                                        u32 cutoff) const {
  const std::vector<u32>& offsets = targets.query_offsets;
  std::vector<Real> inverses(offsets.empty() ? 0 : offsets.size() - 1);
  thread_pool.ranges(inverses.size(), 64, [&](u64 begin, u64 end) {
    std::vector<f32> best;
    for (u64 query = begin; query < end; ++query) {
      best.resize(std::min(cutoff, offsets[query + 1] - offsets[query]));
      std::partial_sort_copy(targets.labels.begin() + offsets[query],
                             targets.labels.begin() + offsets[query + 1], best.begin(), best.end(),
                             std::greater());
      Real max_dcg = real(0);
      for (u64 i = 0; i < best.size(); ++i) max_dcg = max_dcg + discounts[i] * gains[u32(best[i])];
      inverses[query] = max_dcg > real(0) ? real(1) / max_dcg : real(0);
    }
  });
  return inverses;
}

}  // namespace tanglewood::boost
