#include "boost/objective/objective.h"

#include <algorithm>

#include "boost/objective/families.h"

namespace tanglewood::boost {

double log_odds(double probability) {
  const double bounded = std::clamp(probability, epsilon().value, 1 - epsilon().value);
  return logarithm(real(bounded / (1 - bounded))).value;
}

std::unique_ptr<Objective> make_single(const ObjectiveInputs& in) {
  const std::string& name = in.parameters.objective;
  in.check.labels_are_set();
  in.check.labels_are_finite();
  if (name == "binary" || name == "multiclassova") return make_one_vs_all(in);
  if (name == "multiclass") return make_softmax(in);
  if (name == "lambdarank") return make_lambdarank(in);
  if (name == "rank_xendcg") return make_xendcg(in);
  return Loss{name}.is_distribution() ? make_distribution(in) : make_regression(in);
}

std::unique_ptr<Objective> make_objective(Queue& queue, const Parameters& parameters,
                                          const Targets& targets) {
  const Loss loss = Loss::of(parameters, targets.label_columns);
  if (loss.is_custom()) return nullptr;
  const ObjectiveInputs in{
      queue, parameters, targets, {queue.thread_pool(), targets, "objective=" + loss.name}};
  if (loss.name == "cox") return make_cox(in);
  if (loss.name == "aft") return make_aft(in);
  return loss.sorts || targets.label_columns > 1 ? make_separate_outputs(in) : make_single(in);
}

}  // namespace tanglewood::boost
