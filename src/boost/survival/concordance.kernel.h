// Harrell's concordance in n log n steps. Row j is known to outlive row i if j's `passed` exceeds
// i's `end`. The rows are sorted by falling score, and each asks for the weight of those before it
// that outlive it. A wavelet matrix answers all at once: it parts the rows by one bit of `passed`
// after another, keeping their order, and a question follows the part that has its own bits.
#pragma once

#include "boost/sum/fixed.kernel.h"
#include "boost/sum/prefix.kernel.h"

namespace tanglewood {
namespace boost {

/// A row, among the distinct finite upper bounds.
struct Lifetime {
  i64 weight;  // in fixed point
  u32 passed;  // how many of them it outlives
  u32 end;     // the place of its own, or all ones
};

/// The rows of higher scores lie from `begin` to `first_tied`, and those of its own score follow.
struct Question {
  i64 concordant;  // twice the weight so far, since a tie counts half
  i64 weight;
  u32 end;
  u32 begin;
  u32 first_tied;
  u32 end_tied;
};

/// The weight of a row whose bit is set, and the count of one whose bit is not.
TW_FN WeightSums tally_bit(Lifetime row, u32 bit) {
  const bool is_set = (row.passed >> bit & 1) != 0;
  const WeightSums tally = {is_set ? row.weight : 0, is_set ? 0 : 1};
  return tally;
}

struct StartConcordance {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 bit;
  };

  /// The first place from `low` to `high` whose key is below `bound`, or at most that.
  static TW_FN u32 search(In<u32> order, In<Real> scores, u32 low, u32 high, u64 bound,
                          bool or_equal) {
    while (low < high) {
      const u32 middle = low + (high - low) / 2;
      const u64 key = key_of(scores[order[middle]]);
      if (key < bound || (or_equal && key == bound)) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  static TW_FN void item(u64 i, Params p, In<u32> order, In<Real> scores, In<Lifetime> by_row,
                         Out<Lifetime> rows, Out<WeightSums> tallies, Out<Question> questions) {
    const Lifetime row = by_row[order[i]];
    const u64 key = key_of(scores[order[i]]);
    Question question = {0, row.weight, row.end, 0, u32(i), u32(i) + 1};
    if (i > 0 && key_of(scores[order[i - 1]]) == key) {
      question.first_tied = search(order, scores, 0, u32(i), key, true);
    }
    if (i + 1 < p.count && key_of(scores[order[i + 1]]) == key) {
      question.end_tied = search(order, scores, u32(i), u32(p.count), key, false);
    }
    rows[i] = row;
    tallies[i] = tally_bit(row, u32(p.bit));
    questions[i] = question;
  }
};

/// Moves row i and question i past one bit. After the last, it writes the question's term.
struct StepConcordance {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 bit;
    Real unit;  // of the fixed point
  };

  static TW_FN WeightSums before(In<WeightSums> running, u32 place) {
    WeightSums sums = {0, 0};
    if (place != 0) sums = running[place - 1];
    return sums;
  }

  /// Where a place goes, among the rows that have the bit set or among those that have not.
  static TW_FN u32 moved(In<WeightSums> running, u64 count, u32 place, bool is_set) {
    const u32 clear = u32(before(running, place).negative);
    return is_set ? u32(running[count - 1].negative) + place - clear : clear;
  }

  static TW_FN void item(u64 i, Params p, In<Lifetime> rows, In<WeightSums> running,
                         Out<Question> questions, Out<Lifetime> next_rows,
                         Out<WeightSums> next_tallies, Out<Real> terms) {
    Question question = questions[i];
    const bool is_set = (question.end >> p.bit & 1) != 0;
    if (!is_set) {
      const i64 outside = before(running, question.begin).positive;
      question.concordant += (before(running, question.first_tied).positive - outside) +
                             (before(running, question.end_tied).positive - outside);
    }
    if (p.bit == 0) {
      terms[i] = real(question.concordant) * p.unit * (real(question.weight) * p.unit);
      return;
    }
    question.begin = moved(running, p.count, question.begin, is_set);
    question.first_tied = moved(running, p.count, question.first_tied, is_set);
    question.end_tied = moved(running, p.count, question.end_tied, is_set);
    questions[i] = question;
    const Lifetime row = rows[i];
    const u32 place = moved(running, p.count, u32(i), (row.passed >> p.bit & 1) != 0);
    next_rows[place] = row;
    next_tallies[place] = tally_bit(row, u32(p.bit) - 1);
  }
};

}  // namespace boost
}  // namespace tanglewood
