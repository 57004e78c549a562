#include "graph/traversal/depth_first.h"

#include <numeric>
#include <span>

#include "graph/structure/on_host.h"
#include "graph/structure/queries.h"
#include "graph/structure/renumber.h"
#include "graph/traversal/breadth_first.h"
#include "runtime/interrupt.h"

namespace tanglewood::graph {
namespace {

using Ids = std::span<const u32>;

struct Visit {
  u32 step;
  u32 edge;
  EdgeLabel label;
};

/// Sorts the visits of all searches by step.
Steps in_step(const std::vector<Visit>& visits) {
  Steps steps{std::vector<u32>(visits.size()), std::vector<u32>(visits.size()), {}};
  for (const Visit& visit : visits) {
    if (visit.step == steps.sizes.size()) steps.sizes.push_back(0);
    ++steps.sizes[visit.step];
  }
  std::vector<u64> next(steps.sizes.size());
  std::exclusive_scan(steps.sizes.begin(), steps.sizes.end(), next.begin(), u64{0});
  for (const Visit& visit : visits) {
    steps.edges[next[visit.step]] = visit.edge;
    steps.labels[next[visit.step]++] = u32(visit.label);
  }
  return steps;
}

Steps search_on_host(Ids offsets, Ids neighbors, Ids edges, Ids sources,
                     DepthFirstOptions options) {
  struct Row {
    u32 next, stop;
  };
  std::vector<bool> seen(offsets.size() - 1);
  std::vector<u32> entered;
  std::vector<Row> path;
  std::vector<Visit> visits;
  const auto enter = [&](u32 node) {
    if (entered.size() % 4096 == 0) poll_interrupt();
    seen[node] = true;
    entered.push_back(node);
    path.push_back({offsets[node], offsets[node + 1]});
  };
  for (const u32 source : sources) {
    u32 step = 0;
    const auto list = [&](u32 entry, EdgeLabel label) {
      visits.push_back({step++, edges[entry], label});
    };
    for (enter(source); !path.empty();) {
      if (path.back().next == path.back().stop) {
        path.pop_back();
        if (options.lists_back_edges && !path.empty()) list(path.back().next - 1, EdgeLabel::back);
      } else if (const u32 entry = path.back().next++; !seen[neighbors[entry]]) {
        list(entry, EdgeLabel::forward);
        enter(neighbors[entry]);
      } else if (options.lists_nontree_edges) {
        list(entry, EdgeLabel::nontree);
      }
    }
    for (const u32 node : entered) seen[node] = false;
    entered.clear();
  }
  return in_step(visits);
}

}  // namespace

Steps depth_first(Queue& queue, const Relation& relation, Span<const u32> sources,
                  DepthFirstOptions options) {
  if (sources.empty()) return {};
  if (queue.capabilities().runs_cpu_loops) {
    const Adjacency& out = relation.adjacency(queue, End::src);
    return search_on_host(on_host(out.offsets), on_host(out.neighbors), on_host(out.edges),
                          on_host(sources), options);
  }
  // The part that is reached numbers its nodes from 0, and the sources come first.
  const u32 size = relation.num_nodes(End::src);
  const auto [distinct, places] = renumber(queue, sources, size);
  const Array<u32> reached = breadth_first(queue, relation, distinct).nodes;
  const auto [onward, edges] = edges_at(queue, relation, End::src, reached);
  const Relation backward = onward.reversed();
  const Relation* const only[] = {&backward};
  const Relation part = compact_sources(queue, only, reached, size).relations[0];
  return search_on_host(queue.download(part.adjacency(queue, End::dst).offsets),
                        queue.download(part.ids(End::src)), queue.download(edges),
                        queue.download(places), options);
}

}  // namespace tanglewood::graph
