// Numbers the nodes of a sample in order of first appearance.
#pragma once

#include <algorithm>

#include "graph/sampling/hops.h"
#include "graph/structure/ids.h"

namespace tanglewood::graph {

/// A hash table with linear probing, so that its size follows the sample and not the graph. A key
/// is a node and, in a disjoint sample, its seed; otherwise the seed given is 0.
class NodeTable {
 public:
  explicit NodeTable(bool disjoint) : disjoint_(disjoint) {}

  SampledNodes nodes;

  [[nodiscard]] i64 seed_of(std::size_t position) const {
    return disjoint_ ? nodes.seeds[position] : 0;
  }

  /// Makes room for `more` nodes.
  void reserve(std::size_t more) {
    const std::size_t most = checked_count(i64(nodes.ids.size() + more), "sampled nodes");
    const std::size_t wanted = most + most / 2 + 1;
    if (wanted <= slots_.size()) return;
    slots_.assign(std::max(wanted, 2 * slots_.size()), Slot{0, no_id});
    nodes.ids.reserve(slots_.size());
    for (u32 at = 0; at < nodes.ids.size(); ++at) {
      Slot& slot = find(u32(nodes.ids[at]), seed_of(at));
      if (slot.position == no_id) slot = {u32(nodes.ids[at]), at};
    }
  }

  void prefetch(u32 node, i64 seed) const { __builtin_prefetch(&slots_[home(node, seed)], 1); }

  /// The node's first position. It is appended if it is new, or `always`.
  u32 add(u32 node, i64 seed, bool always = false) {
    Slot& slot = find(node, seed);
    const bool is_new = slot.position == no_id;
    if (is_new) slot = {node, u32(nodes.ids.size())};
    if (is_new || always) {
      nodes.ids.push_back(node);
      if (disjoint_) nodes.seeds.push_back(seed);
    }
    return slot.position;
  }

 private:
  struct Slot {
    u32 node;
    u32 position;
  };

  /// Fibonacci hashing, scaled to a size that need not be a power of two.
  [[nodiscard]] std::size_t home(u32 node, i64 seed) const {
    return multiply_high((u64(seed) << 32 | node) * 0x9E3779B97F4A7C15UL, slots_.size());
  }

  Slot& find(u32 node, i64 seed) {
    for (std::size_t at = home(node, seed);; at = at + 1 == slots_.size() ? 0 : at + 1) {
      Slot& slot = slots_[at];
      if (slot.position == no_id || (slot.node == node && seed_of(slot.position) == seed)) {
        return slot;
      }
    }
  }

  bool disjoint_;
  std::vector<Slot> slots_;
};

}  // namespace tanglewood::graph
