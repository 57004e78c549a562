// A short sorted list in SIMD registers. An insertion has no branch that depends on the data: to
// mispredict one costs more than to rewrite the whole list.
#pragma once

#include <utility>

#include "graph/spatial/distance.cpu.h"
#include "graph/spatial/neighbor_list.kernel.h"

namespace tanglewood::graph::spatial {

template <class T, class Lanes>
class SimdList {
 public:
  /// Starts from `size` sorted items.
  void assign(const Neighbor<T>* sorted, u32 size, u32 capacity) {
    parts_ = divide_up(capacity, width);
    for (u32 part = 0; part < parts_; ++part) {
      distances_[part] = Vector{} + infinity<T>();
      ids_[part] = Mask{} + i32{max_count};
    }
    for (u32 i = 0; i < size; ++i) {
      distances_[i / width][i % width] = sorted[i].distance;
      ids_[i / width][i % width] = i32(sorted[i].id);
    }
  }

  [[nodiscard]] Neighbor<T> operator[](u32 i) const {
    return {distances_[i / width][i % width], u32(ids_[i / width][i % width])};
  }

  /// The last item drops out.
  void insert(Neighbor<T> item) {
    const Vector distance = item.distance - Vector{};
    const Mask id = Mask{} + i32(item.id);
    Vector distances_before{};
    Mask ids_before{};
    Mask moved_before{};
    for (u32 part = 0; part < parts_; ++part) {
      const Vector distances = distances_[part];
      const Mask ids = ids_[part];
      const Mask moved = (distance < distances) | ((distance == distances) & (id < ids));
      const Mask follows = shifted(moved_before, moved) < 0;
      distances_[part] =
          moved ? (follows ? shifted(distances_before, distances) : distance) : distances;
      ids_[part] = moved ? (follows ? shifted(ids_before, ids) : id) : ids;
      distances_before = distances;
      ids_before = ids;
      moved_before = moved;
    }
  }

 private:
  using Vector = typename Lanes::Vector;
  using Mask = typename Lanes::Mask;
  static constexpr u32 width = Lanes::width;
  static_assert(short_list % width == 0);

  /// `lanes` moved up by one, behind the last of `before`.
  template <class V>
  static V shifted(V before, V lanes) {
    return [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
      return __builtin_shufflevector(before, lanes, (width - 1 + Lane)...);
    }(std::make_index_sequence<width>{});
  }

  Vector distances_[short_list / width];
  Mask ids_[short_list / width];
  u32 parts_ = 0;
};

}  // namespace tanglewood::graph::spatial
