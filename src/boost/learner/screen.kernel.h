// Bounds a feature's best score in f32, so that only the few features that could win are searched
// in binary64. The bounds are safe: a feature in any doubt is searched, and the model is the same.
// Everything here is in whole units of gradient and hessian.
#pragma once

#include "boost/learner/scan.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 { most_screened_bins = 256 };

/// Covers the relative error of any figure below, with a GPU's inexact division.
TW_FN f32 margin() { return 1.0F / 262144; }
TW_FN f32 unbounded() { return f32_from_bits(0x7f800000U); }

TW_FN i64 whole_hessian_units(Searching p, Real hessian) {
  return to_i64(hessian * p.screening.units_per_hessian);
}

struct Screen {
  Bin whole;
  Bin usual;
  i32 rows;
  f32 rows_per_hessian;
  f32 doubt;  // how far a sum of hessians may lie from the exact search's
};

TW_FN Screen start_screen(Searching p, Node node, u32 rows, Bin usual) {
  const i64 hessian = whole_hessian_units(p, node.hessian);
  return Screen{Bin{node.gradient, hessian},
                Bin{usual.gradient, whole_hessian_units(p, real_from_bits(u64(usual.hessian)))},
                i32(rows), f32(rows) / f32(hessian),
                p.screening.least_doubt + f32(hessian) / 8796093022208.0F};
}

/// Whether the doubt in a divisor is well within the margin.
TW_FN bool is_steady(Screen screen, f32 divisor) { return divisor >= 2097152.0F * screen.doubt; }

TW_FN bool can_screen(Searching p, Screen screen, Feature feature) {
  const bool from_remainder = feature.usual_bin == 0 && feature.missing == missing_nan;
  return p.screening.applies != 0 && feature.categorical == absent && !from_remainder &&
         feature.bins <= most_screened_bins && screen.rows < 1 << 29 &&
         is_steady(screen, f32(screen.whole.hessian));
}

/// The bounds rely on sums of hessians that rise, and stay near the node's.
TW_FN bool rises_within(i64 whole, i64 sum, bool any_negative) {
  return !any_negative && sum / 2 < whole;
}

/// The exact search guesses from `least` to `least + slack` rows.
struct Guess {
  u32 least;
  u32 slack;
};

TW_FN Guess guess_rows(Screen screen, i64 hessian) {
  const f32 rows = lesser(greater(f32(hessian) * screen.rows_per_hessian, 0.0F), 1.1e9F) + 0.5F;
  const f32 error = rows * margin() + screen.rows_per_hessian;
  const i32 least = i32(greater(rows - error, 0.0F));
  return Guess{u32(least), u32(i32(rows + error) - least)};
}

/// Scores, give or take the margin: none above `ceiling` is valid, and one of `attained` surely is.
struct Prospect {
  f32 ceiling;
  f32 attained;
};

TW_FN Prospect undecided() { return Prospect{unbounded(), 0.0F}; }

/// The split that sets apart `gradient` and `hessian`. It has no branches, so that loops vectorise.
TW_FN Prospect prospect_of(Searching p, Screen screen, i64 gradient, i64 hessian, Guess rows) {
  const Screening rules = p.screening;
  const f32 own = f32(gradient);
  const f32 rest = f32(screen.whole.gradient - gradient);
  const f32 own_hessian = f32(hessian);
  const f32 rest_hessian = f32(screen.whole.hessian - hessian);
  const f32 score = own * own / (own_hessian + rules.l2) + rest * rest / (rest_hessian + rules.l2);
  const f32 lighter = lesser(own_hessian, rest_hessian);
  const i32 own_rows = i32(rows.least);
  const i32 rest_rows = i32(u32(screen.rows) - rows.least);
  const i32 least = i32(p.least_in_leaf);
  const i32 most_rows = lesser(i32(rows.least + rows.slack), rest_rows);
  const i32 fewest_rows = lesser(own_rows, i32(u32(rest_rows) - rows.slack));
  f32 ceiling = is_steady(screen, lighter + rules.l2) ? score : unbounded();
  f32 attained = is_steady(screen, lighter + rules.l2) ? score : 0.0F;
  ceiling = most_rows >= least ? ceiling : 0.0F;
  attained = fewest_rows >= least ? attained : 0.0F;
  ceiling = lighter + screen.doubt >= rules.least_hessian * (1 - margin()) ? ceiling : 0.0F;
  attained = lighter - screen.doubt >= rules.least_hessian * (1 + margin()) ? attained : 0.0F;
  return Prospect{ceiling, attained};
}

TW_FN Prospect better(Prospect a, Prospect b) {
  return Prospect{greater(a.ceiling, b.ceiling), greater(a.attained, b.attained)};
}

/// A feature's best prospect with its margins. It is all 0 if no split gains, and undecided unless
/// one surely does, since children inherit whether a feature could be split.
TW_FN Prospect concluded(Searching p, Screen screen, Prospect best) {
  const f32 gradient = f32(screen.whole.gradient);
  const f32 to_beat =
      gradient * gradient / (f32(screen.whole.hessian) + p.screening.l2) + p.screening.least_gain;
  const Prospect safe = {best.ceiling * (1 + margin()), best.attained * (1 - margin())};
  if (safe.ceiling <= to_beat * (1 - margin())) return Prospect{0.0F, 0.0F};
  return either(safe.attained > to_beat * (1 + margin()), safe, undecided());
}

/// `bar` is the highest score that some feature of the node surely attains.
TW_FN bool could_win(f32 ceiling, f32 bar) { return ceiling > 0 && ceiling >= bar; }

}  // namespace boost
}  // namespace tanglewood
