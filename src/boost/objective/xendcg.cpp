#include "boost/objective/xendcg.kernel.h"

#include "boost/costs.h"
#include "boost/objective/derivatives.h"
#include "boost/objective/families.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

class Xendcg : public Objective {
 public:
  explicit Xendcg(const ObjectiveInputs& in)
      : queue_(in.queue),
        targets_(device_targets(queue_, in.targets)),
        offsets_(queue_.upload(in.targets.query_offsets)),
        probabilities_(queue_.allocate<Real>(targets_.rows())),
        terms_(queue_.allocate<Real>(targets_.rows())) {
    in.check.has_queries();
    in.check.labels("between -1000 and 1000, since its gain is 2^label",
                    [](f32 label) { return std::abs(label) <= 1000; });
    (void)in.check.total_weight();
    const u64 queries = offsets_.empty() ? 0 : offsets_.size() - 1;
    const u64 first_query = Shard::of(in.targets.shard.collective, queries).first_row;
    params_ = {queries, u32(in.parameters.objective_seed) + u32(first_query), 0,
               targets_.weighted()};
  }

  void gradients(Span<const Real> scores, Span<f32> gradients, Span<f32> hessians) override {
    launch<XendcgDerivatives>(queue_, cost_of_formulas(2 * scores.size()), params_, scores,
                              targets_.labels, targets_.weights, offsets_, probabilities_, terms_,
                              gradients, hessians);
    ++params_.round;
  }

  void set_round(u32 round) override { params_.round = round; }

 private:
  Queue& queue_;
  DeviceTargets targets_;
  Array<u32> offsets_;
  Array<Real> probabilities_, terms_;
  XendcgDerivatives::Params params_{};
};

}  // namespace

std::unique_ptr<Objective> make_xendcg(const ObjectiveInputs& in) {
  return std::make_unique<Xendcg>(in);
}

}  // namespace tanglewood::boost
