// The factory of each family of objectives, among which `make_objective` chooses.
#pragma once

#include "boost/objective/objective.h"
#include "boost/objective/target_checks.h"
#include "boost/parameters.h"

namespace tanglewood::boost {

struct ObjectiveInputs {
  Queue& queue;
  const Parameters& parameters;
  const Targets& targets;
  TargetChecks check;
};

/// Any objective that takes one column of labels and one `alpha`.
std::unique_ptr<Objective> make_single(const ObjectiveInputs& in);
std::unique_ptr<Objective> make_separate_outputs(const ObjectiveInputs& in);

std::unique_ptr<Objective> make_regression(const ObjectiveInputs& in);
std::unique_ptr<Objective> make_one_vs_all(const ObjectiveInputs& in);
std::unique_ptr<Objective> make_softmax(const ObjectiveInputs& in);
std::unique_ptr<Objective> make_lambdarank(const ObjectiveInputs& in);
std::unique_ptr<Objective> make_xendcg(const ObjectiveInputs& in);
std::unique_ptr<Objective> make_distribution(const ObjectiveInputs& in);
std::unique_ptr<Objective> make_cox(const ObjectiveInputs& in);
std::unique_ptr<Objective> make_aft(const ObjectiveInputs& in);

/// The score whose sigmoid is `probability`, kept finite.
double log_odds(double probability);

}  // namespace tanglewood::boost
