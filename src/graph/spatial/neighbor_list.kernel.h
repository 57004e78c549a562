// The best neighbours that a query has met so far. A short list is kept sorted in the thread's own
// memory, and a long one is a heap in device memory, with the worst on top.
#pragma once

#include "graph/spatial/distance.kernel.h"

namespace tanglewood {
namespace graph {
namespace spatial {

enum : u32 { short_list = 40 };

/// The items are elsewhere: a GPU would move a struct with an indexed array out of its registers.
template <class T>
struct NeighborList {
  Neighbor<T> bar;  // what a newcomer must beat: once the list is full, its worst
  u32 size;
  u32 capacity;
};

/// Puts `item` in place of the top of a heap.
template <class T>
TW_FN void sift_down(Out<Neighbor<T> > heap, u32 size, Neighbor<T> item) {
  u32 at = 0;
  for (u32 child = 1; child < size; child = 2 * at + 1) {
    if (child + 1 < size && is_nearer<T>(heap[child], heap[child + 1])) ++child;
    if (!is_nearer<T>(item, heap[child])) break;
    heap[at] = heap[child];
    at = child;
  }
  heap[at] = item;
}

template <class T>
TW_FN void add_to_heap(TW_THREAD NeighborList<T>& list, Out<Neighbor<T> > heap, Neighbor<T> item) {
  if (list.size == list.capacity) {
    sift_down<T>(heap, list.size, item);
  } else {
    u32 at = list.size++;
    for (; at > 0 && is_nearer<T>(heap[(at - 1) / 2], item); at = (at - 1) / 2) {
      heap[at] = heap[(at - 1) / 2];
    }
    heap[at] = item;
  }
  if (list.size == list.capacity) list.bar = heap[0];
}

template <class T>
TW_FN void add_to_sorted(TW_THREAD NeighborList<T>& list, TW_THREAD Neighbor<T>* sorted,
                         Neighbor<T> item) {
  if (list.size < list.capacity) ++list.size;
  u32 at = list.size - 1;
  for (; at > 0 && is_nearer<T>(item, sorted[at - 1]); --at) sorted[at] = sorted[at - 1];
  sorted[at] = item;
  if (list.size == list.capacity) list.bar = sorted[list.size - 1];
}

template <class T>
TW_FN void sort_heap(Out<Neighbor<T> > heap, u32 size) {
  for (; size > 1; --size) {
    const Neighbor<T> last = heap[size - 1];
    heap[size - 1] = heap[0];
    sift_down<T>(heap, size - 1, last);
  }
}

}  // namespace spatial
}  // namespace graph
}  // namespace tanglewood
