// Cox's partial likelihood, with Breslow's treatment of ties. Subjects lie in order of falling
// time, so that the risk of those who are left at an event is a prefix sum.
#pragma once

#include "kernel/real_math.kernel.h"

namespace tanglewood {
namespace boost {

struct Subject {
  Real weight;
  u32 row;
  u32 first_tied;  // the places of the subjects with its time
  u32 last_tied;
  u32 has_event;  // of a weight above 0
};

/// Within these bounds, no square of a sum of risks overflows.
TW_FN Real bounded_log_hazard(Real score) { return min_of(max_of(score, real(-200)), real(200)); }

TW_FN Real risk_of(Subject subject, In<Real> scores) {
  return subject.weight * exponential(bounded_log_hazard(scores[subject.row]));
}

struct CoxRisks {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 2048 };
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<Subject> subjects, In<Real> scores,
                         Out<Real> risks) {
    risks[i] = risk_of(subjects[i], scores);
  }
};

/// Each event's step in the baseline hazard, in order of rising time; and then those steps divided
/// by the risk again.
struct CoxHazards {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params p, In<Subject> subjects, In<Real> at_risk,
                         Out<Real> hazards) {
    const Subject subject = subjects[i];
    const Real inverse = subject.has_event != 0 ? real(1) / at_risk[subject.last_tied] : real(0);
    hazards[p.count - 1 - i] = subject.weight * inverse;
    hazards[2 * p.count - 1 - i] = subject.weight * inverse * inverse;
  }
};

/// From the cumulative hazards, for the rows of one worker.
struct CoxDerivatives {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 2048 };
  struct Params {
    u64 count;
    u32 first_row;
    u32 rows;
  };
  static TW_FN void item(u64 i, Params p, In<Subject> subjects, In<Real> scores, In<Real> hazards,
                         Out<f32> gradients, Out<f32> hessians) {
    const Subject subject = subjects[i];
    const u32 row = subject.row - p.first_row;
    if (row >= p.rows) return;
    const u64 latest = p.count - 1 - subject.first_tied;
    const Real risk = risk_of(subject, scores);
    const Real expected = risk * hazards[latest];
    const Real seen = either(subject.has_event != 0, subject.weight, real(0));
    const Real curvature = max_of(expected - risk * risk * hazards[p.count + latest], real(0));
    gradients[row] = to_f32(expected - seen);
    // The curvature alone is near 0 for early events, whose steps would know no bounds. With this
    // mean, a leaf's step is 2 tanh(x / 2) where the best is x.
    hessians[row] = to_f32(real(0.5F) * (curvature + seen));
  }
};

struct CoxLosses {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 2048 };
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<Subject> subjects, In<Real> scores,
                         In<Real> at_risk, Out<Real> terms) {
    const Subject subject = subjects[i];
    terms[i] = real(0);
    if (subject.has_event == 0) return;
    terms[i] = subject.weight *
               (logarithm(at_risk[subject.last_tied]) - bounded_log_hazard(scores[subject.row]));
  }
};

}  // namespace boost
}  // namespace tanglewood
