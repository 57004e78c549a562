// Farthest-point sampling. A group owns a member, and keeps each point's gap: its squared distance
// to the nearest sample. The member is cut into buckets, which are nodes of its tree, and each
// knows its farthest point. A new sample changes only the buckets that are nearer to it than that
// gap.
#pragma once

#include "graph/spatial/tree.kernel.h"

namespace tanglewood {
namespace graph {
namespace spatial {

/// One member's sampling.
struct FarthestJob {
  u32 first_block;
  u32 blocks;
  u32 bucket_blocks;  // a power of two, or all the blocks
  u32 first_sample;
  u32 samples;
  u32 start;  // the id of the first
};

template <class T>
struct SampleFarthest {
  TW_KERNEL(256)
  enum : u32 { warps = group_size / warp_size, max_buckets = 2048 };
  /// Step s finds sample s. A launch that starts beyond step 1 goes on from the one before it.
  struct Params {
    u32 dims;
    u32 has_tree;
    u32 first_step;
    u32 end_step;
  };
  struct Shared {
    T gaps[warps];
    u32 ids[warps];
    Atomic changed_count;
    u32 changed[max_buckets];
  };
  using Item = Neighbor<T>;
  // OpenCL takes a pointer to an instance of a template only once something has asked its size.
  static_assert(sizeof(Item) + sizeof(Pack<T, 4>) == 6 * sizeof(T), "layout");

  /// Infinite, but 0 for a spare slot or a point that is not finite, which so comes last.
  static TW_FN T first_gap(In<T> point, u32 dims) {
    T zero = 0;
    for (u64 axis = 0; axis < dims; ++axis) zero += point[axis * block_size] * T(0);
    return zero == T(0) ? infinity<T>() : T(0);
  }

  /// In every thread. It contains barriers.
  static TW_FN Item group_farthest(Thread t, TW_LOCAL Shared& s, Item own) {
    TW_UNROLL
    for (u32 step = warp_size / 2; step > 0; step /= 2) {
      const Item other = {shuffle(t, own.distance, t.lane ^ step),
                          shuffle(t, own.id, t.lane ^ step)};
      own = farther_of(own, other);
    }
    if (t.lane == 0) {
      s.gaps[t.warp] = own.distance;
      s.ids[t.warp] = own.id;
    }
    barrier(t);
    TW_UNROLL
    for (u32 warp = 0; warp < warps; ++warp) {
      const Item other = {s.gaps[warp], s.ids[warp]};
      own = farther_of(own, other);
    }
    barrier(t);
    return own;
  }

  /// Lowers the gaps of a bucket, and returns its farthest point.
  static TW_FN Item update(Thread t, Params p, TW_LOCAL Shared& s, FarthestJob job, u32 bucket,
                           bool is_first, In<T> sample, In<u32> ids, In<T> coordinates,
                           Out<T> gaps) {
    const u32 low = bucket * job.bucket_blocks;
    const u64 begin = u64(job.first_block + low) * block_size;
    const u64 end = begin + u64(min_of(job.bucket_blocks, job.blocks - low)) * block_size;
    Item best = {T(0), no_id};
    for (u64 slot = begin + t.index; slot < end; slot += group_size) {
      const In<T> point = coordinates + first_coordinate(slot, p.dims);
      T sum = 0;
      for (u64 axis = 0; axis < p.dims; ++axis) {
        sum += squared(sample[axis] - point[axis * block_size]);
      }
      const Item own = {min_of(is_first ? first_gap(point, p.dims) : gaps[slot], sum), ids[slot]};
      gaps[slot] = own.distance;
      best = farther_of(best, own);
    }
    return group_farthest(t, s, best);
  }

  static TW_FN T distance_to_bucket(Params p, FarthestJob job, u32 bucket, In<T> sample,
                                    In<Pack<T, 4> > boxes) {
    const u32 low = bucket * job.bucket_blocks;
    const bool is_left = bucket % 2 == 0 && low + job.bucket_blocks < job.blocks;
    const u32 split = job.first_block + low + (is_left ? job.bucket_blocks : 0);
    const Pack<T, 2> both = distances_to_children<T>(sample, 1, p.dims, boxes, split);
    return is_left ? both.at[0] : both.at[1];
  }

  /// `farthest` has two items for each block, of which a bucket uses one.
  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<FarthestJob> jobs, In<T> rows,
                        In<u32> ids, In<T> coordinates, In<Pack<T, 4> > boxes, Out<T> gaps,
                        Out<Item> farthest, Out<i64> samples) {
    const FarthestJob job = jobs[t.group];
    if (job.samples < p.first_step) return;
    const Out<i64> out = samples + job.first_sample;
    const Out<Item> of_bucket = farthest + 2 * u64(job.first_block);
    const u32 buckets = divide_up(job.blocks, job.bucket_blocks);
    u32 last = p.first_step == 1 ? job.start : u32(out[p.first_step - 1]);
    if (t.index == 0) {
      if (p.first_step == 1) out[0] = last;
      atomic_store(&s.changed_count, 0);
    }
    barrier(t);

    for (u32 step = p.first_step; step < min_of(p.end_step, job.samples); ++step) {
      const In<T> sample = rows + u64(last) * p.dims;
      if (buckets == 1) {
        last = update(t, p, s, job, 0, step == 1, sample, ids, coordinates, gaps).id;
      } else {
        for (u32 bucket = t.index; bucket < buckets; bucket += group_size) {
          if (step == 1 ||
              distance_to_bucket(p, job, bucket, sample, boxes) < of_bucket[bucket].distance) {
            s.changed[atomic_add(&s.changed_count, 1)] = bucket;
          }
        }
        barrier(t);
        const u32 count = atomic_load(&s.changed_count);
        for (u32 i = 0; i < count; ++i) {
          const u32 bucket = s.changed[i];
          const Item best = update(t, p, s, job, bucket, step == 1, sample, ids, coordinates, gaps);
          if (t.index == 0) of_bucket[bucket] = best;
        }
        barrier(t);
        if (t.index == 0) atomic_store(&s.changed_count, 0);
        Item best = {T(0), no_id};
        for (u32 bucket = t.index; bucket < buckets; bucket += group_size) {
          best = farther_of<T>(best, of_bucket[bucket]);
        }
        last = group_farthest(t, s, best).id;
      }
      if (t.index == 0) out[step] = last;
    }
  }
};

}  // namespace spatial
}  // namespace graph
}  // namespace tanglewood
