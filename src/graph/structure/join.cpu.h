// The CPU loops of join.kernel.h.
#pragma once

#include <array>

#include "graph/structure/join.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

template <class... Parts>
static void run_on_cpu(CpuLaunch<JoinIds> launch, u32* joined, const Parts*... parts) {
  const std::array<const u32*, JoinIds::parts> from{parts...};
  const JoinIds::Params& p = launch.params;
  launch.thread_pool.ranges(p.count, 1 << 16, [&](u64 begin, u64 end) {
    for (u32 part = 0; part < JoinIds::parts; ++part) {
      const u64 start = p.starts[part];
      const u64 stop = min_of<u64>(end, part + 1 < JoinIds::parts ? p.starts[part + 1] : p.count);
      const u32 shift = p.shifts[part];
      for (u64 i = max_of(begin, start); i < stop; ++i) joined[i] = from[part][i - start] + shift;
    }
  });
}

}  // namespace tanglewood::graph
