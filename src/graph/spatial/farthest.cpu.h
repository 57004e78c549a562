// The CPU loop of `SampleFarthest`. Every node of the tree knows its farthest point, so a step
// costs a few paths from the root.
#pragma once

#include "graph/spatial/distance.cpu.h"
#include "graph/spatial/farthest.kernel.h"
#include "runtime/interrupt.h"
#include "runtime/launch.h"

namespace tanglewood::graph::spatial {

template <class T>
struct CpuFarthest {
  static constexpr u32 bucket_blocks = 8;

  typename SampleFarthest<T>::Params p;
  const u32* ids;
  const T* coordinates;
  const Pack<T, 4>* boxes;
  T* gaps;
  Neighbor<T>* farthest;  // of both children of each split

  template <class Lanes>
  Neighbor<T> update_blocks(const T* sample, u64 low, u64 high) const {
    using Vector = typename Lanes::Vector;
    Vector most{};
    for (u64 block = low; block < high; ++block) {
      Lanes sums;
      for (u64 axis = 0; axis < p.dims; ++axis) {
        sums.add_squares(sample[axis], coordinates + (block * p.dims + axis) * block_size);
      }
      auto* own = reinterpret_cast<Vector*>(gaps + block * block_size);
      for (u32 part = 0; part < Lanes::parts; ++part) {
        const Vector gap = sums.at[part] < own[part] ? sums.at[part] : own[part];
        own[part] = gap;
        most = most < gap ? gap : most;
      }
    }
    Neighbor<T> best{0, no_id};
    for (u32 lane = 0; lane < Lanes::width; ++lane)
      best.distance = max_of<T>(best.distance, most[lane]);
    for (u64 slot = low * block_size; slot < high * block_size; ++slot) {
      best.id = min_of(best.id, ids[slot] | (gaps[slot] == best.distance ? 0U : ~0U));
    }
    return best;
  }

  /// Lowers the gaps of a node, and returns its farthest point.
  Neighbor<T> update(const T* sample, u32 low, u32 high, bool is_first) const {
    if (p.has_tree == 0 || high - low <= bucket_blocks) {
      Neighbor<T> best{};
      with_simd([&]<std::size_t Bytes>(Simd<Bytes>) {
        best = CpuFarthest(*this).update_blocks<BlockLanes<T, Bytes>>(sample, low, high);
      });
      return best;
    }
    const u32 split = split_of(low, high);
    const Pack<T, 2> away = distances_to_children<T>(sample, 1, p.dims, boxes, split);
    Neighbor<T>* both = farthest + 2 * u64{split};
    if (is_first || away.at[0] < both[0].distance) both[0] = update(sample, low, split, is_first);
    if (is_first || away.at[1] < both[1].distance) both[1] = update(sample, split, high, is_first);
    return farther_of(both[0], both[1]);
  }

  void sample(const FarthestJob& job, const T* rows, i64* out) const {
    const u32 end = job.first_block + job.blocks;
    if (p.first_step == 1) {
      out[0] = job.start;
      for (u64 slot = u64{job.first_block} * block_size; slot < u64{end} * block_size; ++slot) {
        gaps[slot] =
            SampleFarthest<T>::first_gap(coordinates + first_coordinate(slot, p.dims), p.dims);
      }
    }
    for (u32 step = p.first_step; step < min_of(p.end_step, job.samples); ++step) {
      if (step % 64 == 0) poll_in_task();
      out[step] = update(rows + out[step - 1] * p.dims, job.first_block, end, step == 1).id;
    }
  }
};

template <class T>
void run_on_cpu(CpuLaunch<SampleFarthest<T>> launch, const FarthestJob* jobs, const T* rows,
                const u32* ids, const T* coordinates, const Pack<T, 4>* boxes, T* gaps,
                Neighbor<T>* farthest, i64* samples) {
  const CpuFarthest<T> sampler{launch.params, ids, coordinates, boxes, gaps, farthest};
  launch.thread_pool.ranges(launch.groups, 1, [&](u64 begin, u64 end) {
    for (u64 i = begin; i < end; ++i) sampler.sample(jobs[i], rows, samples + jobs[i].first_sample);
  });
}

}  // namespace tanglewood::graph::spatial
