#include "boost/objective/loss.h"

#include <algorithm>
#include <cmath>

#include "boost/costs.h"
#include "boost/distribution/quantiles.h"
#include "boost/parameters.h"
#include "boost/synonyms.h"
#include "boost/text.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

/// What several columns of labels mean.
enum class Columns : u8 { outputs, bounds, nothing };

constexpr u32 max_quantiles = 1024;

struct Known {
  std::string_view name;
  LinkKind link;  // `link_signed_square` where `reg_sqrt` applies
  Columns columns = Columns::outputs;
  bool order_only = false;
};

constexpr Known known_losses[] = {
    {"custom", link_identity},
    {"regression", link_signed_square},
    {"regression_l1", link_signed_square},
    {"fair", link_signed_square},
    {"quantile", link_signed_square},
    {"mape", link_signed_square},
    {"huber", link_identity},
    {"poisson", link_exponential},
    {"gamma", link_exponential},
    {"tweedie", link_exponential},
    {"cross_entropy", link_sigmoid},
    {"cross_entropy_lambda", link_softplus},
    {"binary", link_sigmoid, Columns::outputs, true},
    {"multiclass", link_softmax, Columns::nothing, true},
    {"multiclassova", link_sigmoid, Columns::nothing, true},
    {"lambdarank", link_identity, Columns::nothing, true},
    {"rank_xendcg", link_identity, Columns::nothing, true},
    {"normal", link_normal, Columns::nothing},
    {"lognormal", link_lognormal, Columns::nothing},
    {"negative_binomial", link_negative_binomial, Columns::nothing},
    {"cox", link_exponential, Columns::bounds},
    {"aft", link_exponential, Columns::bounds},
};

const Known& known(std::string_view name) {
  const auto* found = std::ranges::find(known_losses, name, &Known::name);
  if (found == std::end(known_losses)) fail("Unknown objective type name: ", excerpt(name));
  return *found;
}

bool has_slope(const Loss& loss) { return loss.name == "binary" || loss.name == "multiclassova"; }

Loss make_loss(std::string name, u32 outputs, double sigmoid, bool square_root) {
  Loss loss{std::move(name), outputs};
  loss.fits_square_root = known(loss.name).link == link_signed_square && square_root;
  if (has_slope(loss)) loss.sigmoid = sigmoid;
  return loss;
}

}  // namespace

Loss Loss::of(const Parameters& p, u32 label_columns) {
  Loss loss = make_loss(p.objective, label_columns, p.sigmoid, p.reg_sqrt);
  const Columns columns = known(loss.name).columns;
  if (label_columns > 1 && columns == Columns::nothing) {
    fail("objective=", loss.name, " needs one column of labels, but has ", label_columns);
  }
  if (columns != Columns::outputs) loss.outputs = loss.is_distribution() ? 2 : 1;
  if (loss.has_classes() || (loss.is_custom() && p.num_class > 1)) loss.outputs = u32(p.num_class);
  if (p.alpha.size() == 1 || loss.is_custom()) return loss;

  if (loss.name != "quantile") {
    fail("alpha has ", p.alpha.size(), " values, but objective=", loss.name,
         " takes one: only objective=quantile takes a list");
  }
  if (label_columns > 1)
    fail("several values of alpha need one column of labels, not ", label_columns);
  if (p.alpha.size() > max_quantiles) {
    fail("alpha has ", p.alpha.size(), " values; the limit is ", max_quantiles);
  }
  check_quantile_levels(p.alpha);
  loss.outputs = u32(p.alpha.size());
  loss.sorts = true;
  return loss;
}

Loss Loss::parse(std::string_view line, u32 outputs) {
  const auto words = split(line, ' ');
  if (words.empty()) return {.outputs = outputs};
  const auto number = [&](std::string_view prefix) {
    for (const std::string_view word : words) {
      if (word.starts_with(prefix))
        return parse_number<double>(word.substr(prefix.size())).value_or(0);
    }
    return 0.0;
  };
  Loss loss = make_loss(canonical_value("objective", words[0]).value(), outputs, number("sigmoid:"),
                        std::ranges::count(words, "sqrt") != 0);
  if (!(loss.sigmoid > 0 && std::isfinite(loss.sigmoid))) {
    fail("The model's objective ", excerpt(line), " needs a sigmoid above 0");
  }
  loss.sorts = loss.name == "quantile" && std::ranges::count(words, "sorted") != 0;
  double expected = loss.is_distribution() ? 2 : 1;
  if (loss.has_classes()) expected = number("num_class:");
  if (known(loss.name).columns == Columns::outputs) expected = std::max(number("outputs:"), 1.0);
  if (!loss.is_custom() && outputs != expected) {
    fail("The model's objective ", excerpt(line), " does not fit num_tree_per_iteration=", outputs);
  }
  return loss;
}

std::string Loss::line() const {
  if (is_custom()) return "";
  std::string text = name;
  if (fits_square_root) text += " sqrt";
  if (sorts) text += " sorted";
  if (outputs > 1 && known(name).columns == Columns::outputs)
    append_number(text += " outputs:", outputs);
  if (has_classes()) append_number(text += " num_class:", outputs);
  if (has_slope(*this)) append_number(text += " sigmoid:", sigmoid);
  return text;
}

std::string_view Loss::line_name() const {
  const bool is_own = (outputs > 1 && !has_classes()) || known(name).columns == Columns::bounds;
  return is_own ? own_line_name : "objective";
}

Link Loss::link() const {
  LinkKind kind = known(name).link;
  if (kind == link_signed_square && !fits_square_root) kind = link_identity;
  if (sorts) kind = fits_square_root ? link_sorted_squares : link_sorted;
  return {kind, outputs, real(sigmoid)};
}

bool Loss::allows_early_stop() const {
  return known(name).order_only && (outputs == 1 || has_classes());
}

void apply_link(Queue& queue, Link link, Span<Real> scores, ScoreOrder order) {
  if (link.kind == link_identity) return;
  const u64 rows = scores.size() / link.outputs;
  const bool by_row = order == ScoreOrder::by_row;
  launch<ApplyLink>(queue, cost_of_formulas(scores.size()),
                    {rows, by_row ? link.outputs : 1, by_row ? 1 : rows, link}, scores);
}

}  // namespace tanglewood::boost
