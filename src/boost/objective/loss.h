#pragma once

#include <string>
#include <string_view>

#include "boost/objective/link.kernel.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

struct Parameters;

/// What a model keeps of its objective: all that prediction needs, and no data.
struct Loss {
  std::string name = "custom";  // canonical; "custom" if the user supplies the gradients
  u32 outputs = 1;              // scores for each row, and trees in each round
  double sigmoid = 1;
  bool fits_square_root = false;
  bool sorts = false;  // its outputs, which are rising quantiles of one label

  /// Throws if the objective does not take so many columns of labels, or values of `alpha`.
  static Loss of(const Parameters& parameters, u32 label_columns);

  /// Reads the value of `objective=` in a model's text. `outputs` is the header's
  /// `num_tree_per_iteration`, with which the line must agree. No line means a custom objective.
  static Loss parse(std::string_view line, u32 outputs);
  /// What `parse` reads. Empty for a custom objective, whose model has no such line.
  [[nodiscard]] std::string line() const;

  /// The name of that line. LightGBM passes over the line of a loss that it lacks, and so gives raw
  /// scores.
  [[nodiscard]] std::string_view line_name() const;
  static constexpr std::string_view own_line_name = "tanglewood_objective";

  [[nodiscard]] Link link() const;
  [[nodiscard]] bool is_distribution() const { return link().kind >= link_normal; }
  [[nodiscard]] bool has_classes() const { return name.starts_with("multiclass"); }
  [[nodiscard]] bool is_custom() const { return name == "custom"; }
  /// Whether only the order of the scores matters, so that prediction may stop early.
  [[nodiscard]] bool allows_early_stop() const;
};

enum class ScoreOrder : u8 { by_output, by_row };  // [output][row], or [row][output]

/// Turns scores into predictions, in place.
void apply_link(Queue& queue, Link link, Span<Real> scores, ScoreOrder order);

}  // namespace tanglewood::boost
