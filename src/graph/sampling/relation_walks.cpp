#include "graph/sampling/relation_walks.h"

#include <algorithm>
#include <array>
#include <map>

#include "graph/sampling/relation_walks.kernel.h"
#include "graph/sampling/walks.h"
#include "runtime/interrupt.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

// A step is two cache misses in a row, so a thread takes many walks together and prefetches each.
template <class Id>
static void walk_on_cpu(const ThreadPool& pool, WalkParams p, WalkRows rows, const f32* restarts,
                        Id* traces, Id* taken) {
  constexpr u64 together = 64;
  const u32* offsets = rows.offsets;
  const u32* neighbors = rows.neighbors;
  const auto take = [=](u64 first, u64 count) {
    std::array<u64, together> streams{};
    std::array<u32, together> entries{};
    for (u64 i = 0; i < count; ++i) streams[i] = random_bits(scramble(p.seed), first + i);
    for (u32 step = p.first; step < p.stop; ++step) {
      const auto column = [&](u64 i) { return traces + (first + i) * (u64{p.steps} + 1) + step; };
      for (u64 i = 0; i < count; ++i) {
        const Id* here = column(i);
        const auto previous = u32(here[step == 0 ? 0 : -1]);
        entries[i] = WalkRows::step_from(rows, p, u32(*here), previous, streams[i], step, restarts);
        if (entries[i] != no_id) __builtin_prefetch(neighbors + entries[i]);
      }
      for (u64 i = 0; i < count; ++i) {
        const u32 at = entries[i];
        column(i)[1] = at == no_id ? -1 : Id(neighbors[at]);
        if (at != no_id) __builtin_prefetch(offsets + neighbors[at]);
        if (p.has_edges != 0)
          taken[(first + i) * p.steps + step] = at == no_id ? -1 : Id(rows.edges[at]);
      }
    }
  };
  pool.ranges(p.count, together + 4096 / (p.stop - p.first), [&](u64 begin, u64 end) {
    for (u64 first = begin; first < end; first += together) {
      poll_in_task();
      take(first, std::min(together, end - first));
    }
  });
}

template <bool Plain>
static void run_on_cpu(CpuLaunch<WalkRelation<Plain>> launch, const u32* offsets,
                       const u32* neighbors, const u32* edges, const u32* words, const u8* mask,
                       const u64* sums, const f32* restarts, i32* traces, i32* taken,
                       i64* wide_traces, i64* wide_taken) {
  const WalkRows rows{offsets, neighbors, edges, words, mask, sums};
  if (launch.params.is_wide != 0) {
    walk_on_cpu(launch.thread_pool, launch.params, rows, restarts, wide_traces, wide_taken);
  } else {
    walk_on_cpu(launch.thread_pool, launch.params, rows, restarts, traces, taken);
  }
}

namespace {

u32 type_of(const WalkStep& step) {
  const Values& weights = step.weights;
  if (weights.empty()) return EdgeWeights::none;
  if (weights.size() != step.relation->num_edges()) {
    fail<GraphError>("there are ", weights.size(), " weights for ", step.relation->num_edges(),
                     " edges");
  }
  if (weights.type == Scalar::float32) return EdgeWeights::float32;
  if (weights.type == Scalar::float64) return EdgeWeights::float64;
  if (bytes_of(weights.type) == 1) return EdgeWeights::bytes;
  fail<GraphError>("a walk's weights cannot be ", name_of(weights.type));
}

}  // namespace

void walk_relations(Queue& queue, std::span<const WalkStep> steps,
                    const RelationWalkOptions& options, Values traces, Values edges) {
  // The most steps in a launch, which Metal could not divide.
  constexpr u32 longest_run = 256;
  const auto length = u32(steps.size());
  const u64 walks = traces.size() / (steps.size() + 1);
  const WalkBias bias(options.p, options.q);
  if (!options.restarts.empty() && options.restarts.size() < length) {
    fail<GraphError>("there are ", options.restarts.size(), " restart probabilities for ", length,
                     " steps");
  }
  const bool is_wide = traces.type == Scalar::int64;
  const auto narrow = [=](Values ids) { return is_wide ? Span<i32>() : ids.span<i32>(); };
  const auto wide = [=](Values ids) { return is_wide ? ids.span<i64>() : Span<i64>(); };
  std::map<const Relation*, Array<u64>> sums;
  for (u32 first = 0, stop = 0; first < length && walks > 0; first = stop) {
    const Relation* relation = steps[first].relation;
    const Values weights = steps[first].weights;
    while (stop < std::min(length, first + longest_run) && steps[stop].relation == relation) ++stop;
    const Adjacency& out =
        bias.is_biased ? relation->sorted_csr(queue) : relation->adjacency(queue, End::src);
    const u32 type = type_of(steps[first]);
    const auto words = type == EdgeWeights::bytes ? Span<const u32>() : weights.span<const u32>();
    const auto mask = type == EdgeWeights::bytes ? weights.span<const u8>() : Span<const u8>();
    const u32 rows = relation->num_nodes(End::src);
    const Cost pass{.bytes = 128.0 * relation->num_edges()};
    // Without the sums a step passes over its row, and walks favour long rows.
    Array<u64>& own = sums[relation];
    if (type != EdgeWeights::none && own.empty() && 4 * walks * length >= rows) {
      own = queue.allocate<u64>(relation->num_edges());
      launch<SumRowWeights>(queue, pass, {rows, type}, out.offsets, out.edges, words, mask, own);
    }
    const WalkParams params{walks,          options.seed,   length,       first,
                            stop,           type,           !own.empty(), !options.restarts.empty(),
                            !edges.empty(), bias.is_biased, bias.of_back, bias.of_near,
                            bias.of_away,   is_wide};
    const bool is_plain = !bias.is_biased && type == EdgeWeights::none;
    const Cost cost{.bytes = double(walks) * (stop - first) * (is_plain ? 128 : 2048)};
    const auto run = [&]<class K>(K) {
      launch<K>(queue, cost, divide_up<u64>(walks, K::group_size), params, out.offsets,
                out.neighbors, out.edges, words, mask, own, options.restarts, narrow(traces),
                narrow(edges), wide(traces), wide(edges));
    };
    is_plain ? run(WalkRelation<true>{}) : run(WalkRelation<false>{});
  }
}

}  // namespace tanglewood::graph
