#include "graph/traversal/breadth_first.h"

#include <algorithm>

#include "graph/structure/queries.h"
#include "graph/traversal/breadth_first.kernel.h"
#include "kernel/fill.h"
#include "kernel/scan.h"
#include "runtime/interrupt.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

// A thread takes a search to its end. It keeps a bit for each node, and so needs no claims.
static void run_on_cpu(CpuLaunch<SearchLevels> launch, const u32* offsets, const u32* neighbors,
                       const u32* edges, const u32* sources, SearchProgress* progress,
                       Atomic* /*claims*/, Atomic* missing, u32* nodes, u32* vias, u32* parents,
                       u32* depths) {
  const SearchLevels::Params p = launch.params;
  const auto search = [=](u64 group) {
    const u64 first = group * p.nodes;
    std::vector<u64> seen(divide_up(p.nodes, 64U));
    const auto is_new = [bits = seen.data()](u32 node) {
      const u64 bit = u64{1} << node % 64;
      if ((bits[node / 64] & bit) != 0) return false;
      bits[node / 64] |= bit;
      return true;
    };
    u64 tail = first;
    for (u32 i = 0; i < p.sources; ++i, ++tail) {
      nodes[tail] = sources[group * p.sources + i];
      depths[tail] = 0;
      is_new(nodes[tail]);
    }
    for (u64 head = first; head < tail; ++head) {
      if (head % 4096 == 0) poll_in_task();
      if (head + 16 < tail) {
        __builtin_prefetch(offsets + nodes[head + 16]);
        __builtin_prefetch(neighbors + offsets[nodes[head + 8]]);
      }
      const u32 stop = offsets[nodes[head] + 1];
      for (u32 entry = offsets[nodes[head]]; entry < stop; ++entry) {
        const u32 node = neighbors[entry];
        if (p.topological != 0 ? --missing[node].word != 0 : !is_new(node)) continue;
        nodes[tail] = node;
        vias[tail] = edges[entry];
        parents[tail] = u32(head - first);
        depths[tail++] = depths[head] + 1;
      }
    }
    progress[group] = {u32(tail - first), u32(tail - first), 0, 0};
  };
  const u64 grain = 1 + (1U << 14) / p.nodes;
  launch.thread_pool.ranges(launch.groups, grain, [&](u64 begin, u64 end) {
    for (u64 group = begin; group < end; ++group) search(group);
  });
}

namespace {

/// Independent searches, which divide the sources evenly among them, run to their ends.
struct Searches {
  Searches(Queue& queue, const Relation& relation, Span<const u32> sources, u32 count,
           bool topological) {
    const u32 size = relation.num_nodes(End::src);
    const u64 total = u64{count} * size;
    progress = queue.allocate<SearchProgress>(count);
    for (Array<u32>* array : {&nodes, &vias, &parents, &depths})
      *array = queue.allocate<u32>(total);
    const auto claims = zeros<Atomic>(queue, queue.capabilities().runs_cpu_loops ? 0 : total);
    const auto missing = queue.allocate<Atomic>(topological ? size : 0);
    if (topological) copy<u32>(queue, relation.degrees(queue, End::dst), missing.as<u32>());

    const Adjacency& out = relation.adjacency(queue, End::src);
    const double tiles = std::min<double>(SearchLevels::max_tiles, size + relation.num_edges());
    const Cost cost{.operations = 200 * tiles * count * u32{SearchLevels::group_size}};
    SearchLevels::Params params{size, u32(sources.size() / count), topological, 1, count == 1};
    for (;; params.is_first = 0) {
      launch<SearchLevels>(queue, cost, count, params, out.offsets, out.neighbors, out.edges,
                           sources, progress, claims, missing, nodes, vias, parents, depths);
      const auto states = queue.download(progress);
      const SearchProgress at = states[0];
      found = at.tail;
      if (std::ranges::all_of(states, [](SearchProgress s) { return s.head == s.tail; })) return;
      if (at.is_wide == 0) continue;
      const auto [onward, edges] =
          edges_at(queue, relation, End::src, nodes.subspan(at.head, at.tail - at.head));
      const auto won = queue.allocate<u32>(edges.size());
      for (const u32 pass : {0U, 1U}) {
        launch<ClaimFrontier>(queue, {edges.size(), at.edges, topological, pass},
                              onward.ids(End::dst), claims, missing, won);
      }
      launch<AppendFrontier>(queue, {edges.size() + 1, at}, onward.ids(End::src),
                             onward.ids(End::dst), edges, exclusive_sums(queue, won), progress,
                             nodes, vias, parents, depths);
    }
  }

  Array<SearchProgress> progress;
  Array<u32> nodes, vias, parents, depths;
  u32 found = 0;  // by the first search
};

void expect_square(const Relation& relation) {
  if (relation.num_nodes(End::src) != relation.num_nodes(End::dst)) {
    fail<GraphError>("a search needs as many sources as destinations");
  }
}

Levels levels_of(Queue& queue, const Relation& relation, Span<const u32> sources,
                 bool topological) {
  expect_square(relation);
  if (sources.empty()) return {};
  const Searches search(queue, relation, sources, 1, topological);
  const auto depths = search.depths.subspan(0, search.found);
  const u32 levels = queue.download(depths.subspan(search.found - 1, 1))[0] + 1;
  return {{search.nodes.owner(), search.nodes.subspan(0, search.found)},
          {search.vias.owner(), search.vias.subspan(sources.size(), search.found - sources.size())},
          queue.download(row_lengths(queue, coo_to_csr(queue, depths, levels)))};
}

}  // namespace

Levels breadth_first(Queue& queue, const Relation& relation, Span<const u32> sources) {
  return levels_of(queue, relation, sources, false);
}

Levels topological(Queue& queue, const Relation& relation) {
  const auto is_source = queue.allocate<u32>(relation.num_nodes(End::dst));
  launch<MarkSources>(queue, {is_source.size()}, relation.degrees(queue, End::dst), is_source);
  return levels_of(queue, relation, nonzero(queue, is_source), true);
}

u32 shortest_paths(Queue& queue, const Relation& relation, Span<const u32> roots,
                   Span<i64> distances, Span<i64> paths) {
  expect_square(relation);
  if (roots.empty()) return 0;
  const u64 size = relation.num_nodes(End::src);
  const u64 length = paths.size() / distances.size();
  fill<i64>(queue, distances, -1);
  fill<i64>(queue, paths, -1);
  const auto longest = zeros<u32>(queue, 1);
  // A CPU's searches stay in its cache, and a GPU needs many at once.
  const u64 scratch = queue.capabilities().runs_cpu_loops ? 1U << 19 : 1U << 25;
  const u64 at_once = std::max<u64>(scratch / size, queue.thread_pool().size());
  for (u64 first = 0; first < roots.size(); first += at_once) {
    const u64 count = std::min(at_once, roots.size() - first);
    const Searches found(queue, relation, roots.subspan(first, count), u32(count), false);
    launch<WriteShortestPaths>(
        queue, {count * size, u32(size), u32(length)}, found.progress, found.nodes, found.vias,
        found.parents, found.depths, distances.subspan(first * size, count * size),
        paths.subspan(first * size * length, count * size * length), longest.as<Atomic>());
  }
  return queue.download(longest)[0];
}

}  // namespace tanglewood::graph
