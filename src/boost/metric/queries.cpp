// The metrics that are means over queries: ndcg and map.
#include "boost/metric/queries.kernel.h"

#include <numeric>

#include "boost/metric/families.h"
#include "boost/ranking/dcg.h"
#include "boost/ranking/order.h"
#include "boost/sum/exact.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

std::vector<u32> cutoffs_of(const Parameters& p) {
  if (p.eval_at.empty()) return {1, 2, 3, 4, 5};
  return {p.eval_at.begin(), p.eval_at.end()};
}

std::vector<MetricName> names_of(const MetricInputs& in) {
  std::vector<MetricName> names;
  for (const u32 cutoff : cutoffs_of(in.parameters))
    names.push_back({concat(in.name, '@', cutoff), true});
  return names;
}

std::span<const f32> of_query(const std::vector<f32>& values, const Targets& targets, u32 query) {
  const u32 first = targets.query_offsets[query];
  return std::span(values).subspan(first, targets.query_offsets[query + 1] - first);
}

/// The mean of each query's weights, in f32 as LightGBM has it.
std::vector<Real> query_weights(const Targets& targets, u32 queries) {
  std::vector<Real> means(queries, real(1));
  for (u32 query = 0; query < queries && !targets.weights.empty(); ++query) {
    const auto own = of_query(targets.weights, targets, query);
    means[query] =
        real(std::accumulate(own.begin(), own.end(), 0.0F) / f32(std::max<u64>(own.size(), 1)));
  }
  return means;
}

/// For each query, 1 / min(relevant rows, cutoff), or 0 if none is relevant.
std::vector<Real> inverse_hits(const Targets& targets, u32 queries, u32 cutoff) {
  std::vector<Real> inverses;
  for (u32 query = 0; query < queries; ++query) {
    const i64 relevant = std::ranges::count_if(of_query(targets.labels, targets, query),
                                               [](f32 label) { return label > 0.5F; });
    inverses.push_back(relevant == 0 ? real(0) : real(1) / real(std::min<i64>(relevant, cutoff)));
  }
  return inverses;
}

class QueryMetric : public Metric {
 public:
  explicit QueryMetric(const MetricInputs& in)
      : Metric(names_of(in)),
        queue_(in.queue),
        collective_(in.targets.shard.collective),
        precision_(in.name == "map"),
        queries_(queue_, in.targets),
        labels_(in.shared_targets().labels) {
    in.check.has_queries();
    (void)in.check.total_weight();
    const std::vector<u32> cutoffs = cutoffs_of(in.parameters);
    std::optional<Dcg> dcg;
    if (!precision_) {
      dcg.emplace(in.parameters, in.check, std::min(queries_.longest, cutoffs.back()));
      gains_ = queue_.upload(dcg->gains);
      discounts_ = queue_.upload(dcg->discounts);
    }
    std::vector<Real> inverses;
    for (const u32 cutoff : cutoffs) {
      const auto at_cutoff = dcg ? dcg->inverse_max_dcgs(queue_.thread_pool(), in.targets, cutoff)
                                 : inverse_hits(in.targets, queries_.count, cutoff);
      inverses.insert(inverses.end(), at_cutoff.begin(), at_cutoff.end());
    }
    const std::vector<Real> weights = query_weights(in.targets, queries_.count);
    total_weight_ = exact_sum(queue_.thread_pool(), collective_.get(), weights.size(),
                              [&](u64 i) { return weights[i].value; });
    cutoffs_ = queue_.upload(cutoffs);
    normalisers_ = queue_.upload(inverses);
    weights_ = queue_.upload(weights);
    // A query with no relevant row scores 1. LightGBM's NDCG leaves its weight out.
    default_terms_ = precision_ ? weights_ : queue_.upload(std::vector(queries_.count, real(1)));
  }

  void add_to_sums(Span<const Real> scores, Link /*link*/, Span<ExactSum> sums) const override {
    const auto cutoffs = u32(cutoffs_.size());
    const auto terms = queue_.allocate<Real>(normalisers_.size());
    launch<QueryTerms>(queue_, {queries_.count, cutoffs, precision_},
                       queries_.order(queue_, scores), queries_.offsets, labels_, cutoffs_, gains_,
                       discounts_, normalisers_, weights_, default_terms_, terms);
    add_exactly(queue_, terms, sums);
  }

  [[nodiscard]] std::vector<double> values(std::vector<ExactSum> sums) const override {
    std::vector<double> values = rounded(collective_.get(), std::move(sums));
    for (double& value : values) value /= total_weight_;
    return values;
  }

 private:
  Queue& queue_;
  std::shared_ptr<Collective> collective_;
  bool precision_;
  Queries queries_;
  Array<f32> labels_;
  Array<u32> cutoffs_;
  Array<Real> gains_, discounts_, normalisers_, weights_, default_terms_;
  double total_weight_ = 0;
};

}  // namespace

std::unique_ptr<Metric> make_query_metric(const MetricInputs& in) {
  return in.name == "ndcg" || in.name == "map" ? std::make_unique<QueryMetric>(in) : nullptr;
}

}  // namespace tanglewood::boost
