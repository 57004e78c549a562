#include "graph/ops/sddmm/sddmm_dot.h"

#include <algorithm>
#include <array>
#include <bit>

#include "graph/ops/costs.h"
#include "graph/ops/plan/subwarp.h"
#include "graph/ops/rows.cpu.h"
#include "graph/ops/sddmm/sddmm_dot.kernel.h"
#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

template <class T, bool Whole, u32 LaneBits>
static void run_on_cpu(CpuLaunch<DotEdges<T, Whole, LaneBits>> launch, const Task* tasks,
                       const u32* indices, const u32* edges, const T* gathered, const T* own,
                       T* out) {
  const Teams teams = launch.params.teams;
  const u64 width = u64{teams.heads} * teams.head_width;
  for_runs(launch.thread_pool, tasks, teams.tasks, width, [&](std::span<const Task> run) {
    std::array<Wide<T>, longest_task> dots;
    for_tasks(run, indices, [&](const Task& task, const u32* ids) {
      for (u64 head = 0; head < teams.heads && task.begin < task.end; ++head) {
        const u64 start = head * teams.head_width;
        dot_gathered<T>({gathered + start, width, teams.head_width, ids, task.end - task.begin},
                        own + task.row * width + start, dots.data());
        for (u32 at = task.begin; at < task.end; ++at) {
          out[u64{edges[at]} * teams.heads + head] = narrow<T>(dots[at - task.begin]);
        }
      }
    });
  });
}

namespace {

/// The columns of a head that one launch covers. Slabs keep the gathered rows in cache, but each
/// reads and writes the results again, which is cheap only if those are in order and not rounded.
u32 slab_width(const Queue& queue, const Relation& relation, const Source& source) {
  const Scalar type = source.values.type;
  const bool pays = !queue.capabilities().runs_cpu_loops && relation.sorted_by(End::dst) &&
                    type == wide_type(type) && source.heads == 1 &&
                    source.values.buffer.bytes > queue.capabilities().cache_bytes;
  return pays ? u32(512 / bytes_of(type)) : source.head_width;
}

template <class T, bool Whole, u32 LaneBits>
void launch_dots(Queue& queue, const Relation& relation, const Source& src, const Source& dst,
                 const Features& out) {
  const Adjacency& rows = relation.adjacency(queue, End::dst);
  const Plan& plan = plan_of(queue, relation, End::dst);
  // On long rows several squads share a task, so that ids and results move in whole lines.
  const u32 degree = relation.num_edges() / relation.num_nodes(End::dst);
  const Teams teams = teams_for(plan, src, std::clamp<u32>(std::bit_width(degree / 4), 3, 5));
  const u32 slab = slab_width(queue, relation, src);
  for (u32 first = 0; first < src.head_width; first += slab) {
    launch<DotEdges<T, Whole, LaneBits>>(
        queue, cost_of_gathering(relation, src.values.type, u64{src.heads} * slab),
        teams.groups_per_slab,
        {teams, first, std::min(first + slab, src.head_width), relation.sorted_by(End::dst)},
        plan.tasks, rows.neighbors, rows.edges, src.values.span<const T>(),
        dst.values.span<const T>(), out.span<T>());
  }
}

}  // namespace

void sddmm_dot(Queue& queue, const Relation& relation, const Features& src, const Features& dst,
               const Features& out) {
  expect_floating(queue, src.type);
  expect_rows(src, relation, Target::src, "features");
  expect_rows(dst, relation, Target::dst, "features");
  expect_shape(dst, src.type, dst.rows, src.width, "the destinations' features");
  expect_shape(out, src.type, relation.num_edges(), out.width, "the products");
  if (out.empty()) return;
  if (src.width == 0) return fill_zero(queue, out.span<u8>());
  if (relation.sorted_by(End::src) && !relation.sorted_by(End::dst)) {
    return sddmm_dot(queue, relation.reversed(), dst, src, out);
  }
  Source source = in_place(src, out.width);
  Source own = in_place(dst, out.width);
  if (!source.whole() && !queue.capabilities().runs_cpu_loops &&
      relation.num_edges() >= 4 * (src.rows + dst.rows)) {
    source = widened_with_zeros(queue, src, out.width);
    own = widened_with_zeros(queue, dst, out.width);
  }
  with_layout(queue, source, [&]<class T>(T, auto whole) {
    if (whole && source.head_width <= 4 * Sums<T>::size) {
      return launch_dots<T, true, 2>(queue, relation, source, own, out);
    }
    launch_dots<T, whole, 3>(queue, relation, source, own, out);
  });
}

}  // namespace tanglewood::graph
