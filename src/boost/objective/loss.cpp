#include "boost/objective/loss.h"

#include <algorithm>
#include <cmath>

#include "boost/costs.h"
#include "boost/parameters.h"
#include "boost/synonyms.h"
#include "boost/text.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

struct Known {
  std::string_view name;
  LinkKind link;  // `link_signed_square` where `reg_sqrt` applies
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
    {"binary", link_sigmoid, true},
    {"multiclass", link_softmax, true},
    {"multiclassova", link_sigmoid, true},
    {"lambdarank", link_identity, true},
    {"rank_xendcg", link_identity, true},
};

const Known& known(std::string_view name) {
  const auto* found = std::ranges::find(known_losses, name, &Known::name);
  if (found == std::end(known_losses)) fail("Unknown objective type name: ", excerpt(name));
  return *found;
}

bool has_slope(const Loss& loss) { return loss.name == "binary" || loss.name == "multiclassova"; }
bool has_classes(const Loss& loss) { return loss.name.starts_with("multiclass"); }

Loss make_loss(std::string name, u32 outputs, double sigmoid, bool square_root) {
  Loss loss{std::move(name), outputs};
  loss.fits_square_root = known(loss.name).link == link_signed_square && square_root;
  if (has_slope(loss)) loss.sigmoid = sigmoid;
  return loss;
}

}  // namespace

Loss Loss::of(const Parameters& parameters) {
  return make_loss(parameters.objective, u32(parameters.num_class), parameters.sigmoid,
                   parameters.reg_sqrt);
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
  if (!loss.is_custom() && outputs != (has_classes(loss) ? number("num_class:") : 1)) {
    fail("The model's objective ", excerpt(line), " does not fit num_tree_per_iteration=", outputs);
  }
  return loss;
}

std::string Loss::line() const {
  if (is_custom()) return "";
  std::string text = name;
  if (fits_square_root) text += " sqrt";
  if (has_classes(*this)) append_number(text += " num_class:", outputs);
  if (has_slope(*this)) append_number(text += " sigmoid:", sigmoid);
  return text;
}

Link Loss::link() const {
  const LinkKind kind = known(name).link;
  return {kind == link_signed_square && !fits_square_root ? link_identity : kind, outputs,
          real(sigmoid)};
}

bool Loss::allows_early_stop() const { return known(name).order_only; }

void apply_link(Queue& queue, Link link, Span<Real> scores, ScoreOrder order) {
  if (link.kind == link_identity) return;
  const u64 rows = scores.size() / link.outputs;
  const bool by_row = order == ScoreOrder::by_row;
  launch<ApplyLink>(queue, cost_of_formulas(scores.size()),
                    {rows, by_row ? link.outputs : 1, by_row ? 1 : rows, link}, scores);
}

}  // namespace tanglewood::boost
