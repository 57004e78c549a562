#include "boost/objective/objective.h"

#include <algorithm>

#include "boost/objective/families.h"

namespace tanglewood::boost {

double log_odds(double probability) {
  const double bounded = std::clamp(probability, epsilon().value, 1 - epsilon().value);
  return logarithm(real(bounded / (1 - bounded))).value;
}

std::unique_ptr<Objective> make_objective(Queue& queue, const Parameters& parameters,
                                          const Targets& targets) {
  const std::string name = Loss::of(parameters).name;
  if (name == "custom") return nullptr;
  const ObjectiveInputs in{
      queue, parameters, targets, {queue.thread_pool(), targets, "objective=" + name}};
  in.check.labels_are_finite();
  if (name == "binary" || name == "multiclassova") return make_one_vs_all(in);
  if (name == "multiclass") return make_softmax(in);
  if (name == "lambdarank") return make_lambdarank(in);
  if (name == "rank_xendcg") return make_xendcg(in);
  return make_regression(in);
}

}  // namespace tanglewood::boost
