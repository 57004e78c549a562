#include "boost/train/dart.h"

#include <algorithm>

#include "boost/parameters.h"

namespace tanglewood::boost {

Dart::Choice Dart::choose(const Parameters& p) {
  Choice choice;
  if (random.next_float() >= p.skip_drop) {
    const auto rounds = double(weights.size());
    const double per_weight = rounds / total_weight;
    double chance = p.drop_rate;
    if (p.max_drop > 0) {
      chance = std::min(
          chance, p.uniform_drop ? p.max_drop / rounds : p.max_drop * per_weight / total_weight);
    }
    for (u32 round = 0; round < weights.size(); ++round) {
      if (random.next_float() >= (p.uniform_drop ? chance : chance * weights[round] * per_weight)) {
        continue;
      }
      choice.rounds.push_back(round);
      // LightGBM stops at one round when max_drop is 0, whatever its manual says.
      if (p.max_drop >= 0 && std::ssize(choice.rounds) >= p.max_drop) break;
    }
  }
  const auto dropped = double(choice.rounds.size());
  if (p.xgboost_dart_mode) {
    choice.rate = dropped == 0 ? p.learning_rate : p.learning_rate / (p.learning_rate + dropped);
    choice.to_change = choice.rate;
    choice.to_remainder = -dropped / p.learning_rate;
  } else {
    choice.rate = p.learning_rate / (1 + dropped);
    choice.to_change = 1 / (dropped + 1);
    choice.to_remainder = -dropped;
  }
  return choice;
}

void Dart::commit(const Parameters& p, const Choice& choice) {
  const auto dropped = double(choice.rounds.size());
  const double shares = dropped + (p.xgboost_dart_mode ? p.learning_rate : 1);
  for (const u32 round : choice.rounds) {
    total_weight -= weights[round] * (1 / shares);
    weights[round] *= dropped / shares;
  }
  weights.push_back(choice.rate);
  total_weight += choice.rate;
}

void Dart::pop_round() {
  total_weight -= weights.back();
  weights.pop_back();
}

}  // namespace tanglewood::boost
