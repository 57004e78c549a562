// Bounds a feature's best score in f32, so that only the few features that could win are searched
// in binary64. The bounds are safe: a feature in any doubt is searched, and the model is the same.
// Everything here is in whole units of gradient and hessian.
#pragma once

#include "boost/learner/split/scan.kernel.h"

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

/// `x` or 0. Unlike `?:`, it never becomes a branch that stops a loop from vectorising.
TW_FN f32 only_if(bool condition, f32 x) {
  return f32_from_bits(bits_of(x) & (0U - u32(condition)));
}

TW_FN Guess guess_rows(Screen screen, f32 hessian) {
  const f32 unchecked = hessian * screen.rows_per_hessian;
  // Beyond this range the hessians do not rise within the node's, and the guess is not used.
  const f32 rows = only_if(bits_of(unchecked) < bits_of(1.1e9F), unchecked) + 0.5F;
  const f32 error = rows * margin() + screen.rows_per_hessian;
  const i32 least = max_of(i32(rows - error), 0);
  return Guess{u32(least), u32(i32(rows + error) - least)};
}

/// Scores, give or take the margin: none above `ceiling` is valid, and one of `attained` surely is.
struct Prospect {
  f32 ceiling;
  f32 attained;
};

TW_FN Prospect undecided() { return Prospect{unbounded(), 0.0F}; }

/// The sums on each side of a split, each rounded once.
struct Sides {
  f32 own_gradient;
  f32 own_hessian;
  f32 rest_gradient;
  f32 rest_hessian;
};

TW_FN Sides sides_of(Screen screen, i64 gradient, i64 hessian) {
  return Sides{f32(gradient), f32(hessian), f32(screen.whole.gradient - gradient),
               f32(screen.whole.hessian - hessian)};
}

TW_FN Prospect prospect_of(Searching p, Screen screen, Sides sides, Guess own_rows) {
  const Screening rules = p.screening;
  const f32 score = sides.own_gradient * sides.own_gradient / (sides.own_hessian + rules.l2) +
                    sides.rest_gradient * sides.rest_gradient / (sides.rest_hessian + rules.l2);
  // Compared as integers so that no branch appears. At most one is negative.
  const f32 lighter =
      f32_from_bits(u32(min_of(i32(bits_of(sides.own_hessian)), i32(bits_of(sides.rest_hessian)))));
  const u32 rest_rows = u32(screen.rows) - own_rows.least;
  const i32 most_rows = min_of(i32(own_rows.least + own_rows.slack), i32(rest_rows));
  const i32 fewest_rows = min_of(i32(own_rows.least), i32(rest_rows - own_rows.slack));
  const bool steady = is_steady(screen, lighter + rules.l2);
  const f32 trusted = only_if(steady, score);
  const f32 highest = trusted + only_if(!steady, unbounded());
  return Prospect{
      only_if(most_rows >= i32(p.least_in_leaf),
              only_if(lighter + screen.doubt >= rules.least_hessian * (1 - margin()), highest)),
      only_if(fewest_rows >= i32(p.least_in_leaf),
              only_if(lighter - screen.doubt >= rules.least_hessian * (1 + margin()), trusted))};
}

TW_FN Prospect better(Prospect a, Prospect b) {
  return Prospect{max_of(a.ceiling, b.ceiling), max_of(a.attained, b.attained)};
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
