#pragma once

#include "boost/learner/grow/wave_planner.h"

namespace tanglewood::boost {

/// Queues new values for the leaves of those trees that are finished by then, from the inputs that
/// their levels were rounded from. It must precede their listing.
void queue_leaf_renewal(WaveExecutor& executor, const DeviceNodes& nodes, const TreeInputs& inputs);

}  // namespace tanglewood::boost
