#pragma once

#include "boost/learner/split/subtract_and_screen.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

void run_on_cpu(CpuLaunch<SurveyFeatures> launch, const Job* jobs, const Tally* tallies,
                const u32* words, const Feature* features, Bin* pool, u8* splittable, f32* ceilings,
                Atomic* bars);

}  // namespace tanglewood::boost
