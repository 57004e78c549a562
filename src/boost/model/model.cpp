#include "boost/model/model.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "boost/random.h"
#include "boost/text.h"

namespace tanglewood::boost {
namespace {

double without_tiny(double value) { return std::abs(value) <= zero_threshold().value ? 0 : value; }

template <class Change>
void change_values(Tree& tree, Change change) {
  const auto apply = [&](double& value) { value = without_tiny(change(value)); };
  for (Tree::Split& split : tree.splits) apply(split.value);
  for (Tree::Leaf& leaf : tree.leaves) apply(leaf.value);
  for (LinearModel& model : tree.linear) apply(model.constant);
}

}  // namespace

std::span<const Tree> Model::trees_of(Rounds chosen) const {
  const i64 first = std::clamp<i64>(chosen.first, 0, rounds());
  const i64 rest = rounds() - first;
  const i64 count = chosen.count > 0 ? std::min(chosen.count, rest) : rest;
  return std::span(trees).subspan(first * loss.outputs, count * loss.outputs);
}

bool Model::are_rising_features(std::span<const u32> columns) const {
  return std::ranges::adjacent_find(columns, std::greater_equal{}) == columns.end() &&
         (columns.empty() || columns.back() < features());
}

std::vector<double> Model::importances(Importance kind, i64 rounds) const {
  std::vector<double> totals(features());
  for (const Tree& tree : trees_of({0, rounds})) {
    for (const Tree::Split& split : tree.splits) {
      if (split.gain <= 0) continue;
      totals[split.feature] += kind == Importance::split ? 1 : f32(as_saved(split.gain));
    }
  }
  return totals;
}

std::pair<double, double> Model::bounds() const {
  std::pair<double, double> sums;
  for (const Tree& tree : trees) {
    const auto [least, most] = std::ranges::minmax(tree.leaves, {}, &Tree::Leaf::value);
    sums.first += least.value;
    sums.second += most.value;
  }
  return sums;
}

void Model::shuffle(i64 first, i64 end) {
  end = end > 0 ? std::min<i64>(end, rounds()) : rounds();
  const auto start_of = [&](i64 round) { return trees.begin() + round * loss.outputs; };
  Random random(17);
  for (i64 round = std::max<i64>(first, 0); round < end - 1; ++round) {
    const i64 other = round + 1 + random.next_short() % (end - round - 1);
    std::swap_ranges(start_of(round), start_of(round + 1), start_of(other));
  }
}

void shrink(Tree& tree, double factor) {
  change_values(tree, [=](double value) { return value * factor; });
  for (LinearModel& model : tree.linear) {
    for (auto& term : model.terms) term.coefficient = without_tiny(term.coefficient * factor);
  }
  tree.shrinkage *= factor;
}

void add_bias(Tree& tree, double bias) {
  change_values(tree, [=](double value) { return value + bias; });
  tree.shrinkage = 1;
}

Tree constant_tree(double value, i64 rows) {
  return {.splits = {}, .leaves = {{.value = value, .count = rows}}};
}

double as_saved(double value) {
  // Powers of ten up to 1e22 are exact, so only a value near a tie needs the way through text.
  double up = 1;
  double down = 1;
  while (std::abs(value) * up < 1e5 && up < 1e23) up *= 10;
  while (std::abs(value) >= 1e6 * down && down < 1e23) down *= 10;
  const double scaled = value * up / down;
  const double digits = std::rint(scaled);
  if (up * down <= 1e22 && std::abs(scaled - digits) < 0.499) return digits * down / up;
  std::string text;
  append_number(text, value, std::chars_format::general, 6);
  return parse_number<double>(text).value_or(value);
}

}  // namespace tanglewood::boost
