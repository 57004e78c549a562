#include "boost/learner/grow/renew.h"

#include "boost/learner/grow/renew.kernel.h"
#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

void queue_leaf_renewal(WaveExecutor& executor, const DeviceNodes& nodes,
                        const TreeInputs& inputs) {
  Queue& queue = executor.queue();
  const Quantiser& quantiser = executor.quantiser();
  const u32 rows = executor.table().rows;
  const u32 leaves = executor.limits().leaves;
  const auto sums = queue.allocate<HistogramBin>(u64{inputs.trees} * leaves);
  fill_zero(queue, sums);
  const u64 runs = inputs.trees * divide_up<u64>(rows, SumLeaves::rows_each);
  launch<SumLeaves>(queue, {runs, executor.row_index().size() / 2, inputs.trees, rows, leaves, 0},
                    nodes.progress, nodes.nodes, executor.row_index(), inputs.gradients.as<u32>(),
                    inputs.hessians.as<u32>(), quantiser.extremes(), quantiser.totals(),
                    sums.as<Atomic>());
  if (executor.is_sharded()) executor.collective()->all_reduce(queue, sums.as<i64>());
  launch<RenewLeaves>(
      queue,
      {nodes.nodes.size(), executor.split_finder().params().regulariser, inputs.trees, leaves},
      nodes.progress, quantiser.extremes(), quantiser.totals(), sums, nodes.nodes);
}

}  // namespace tanglewood::boost
