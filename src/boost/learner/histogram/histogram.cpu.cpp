#include "boost/learner/histogram/histogram.cpu.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "runtime/simd.h"

namespace tanglewood::boost {
namespace {

/// A Bin, as one register.
using Cell = i64 __attribute__((vector_size(16)));
using NarrowCell = i32 __attribute__((vector_size(8)));

Cell widened(Pair pair) { return __builtin_convertvector(std::bit_cast<NarrowCell>(pair), Cell); }

struct Part {
  Stretch rows;
  Cell* histogram;
};

/// The longest first, so that the threads end together.
std::vector<Part> parts_of(const Summing& p, const Job* jobs, const Tally* own, const Tally* all,
                           void* pool) {
  std::vector<Part> parts;
  for (u32 job = 0; job < p.jobs; ++job) {
    const Stretch whole = summed_rows(p, jobs + job, own[job], all[job]);
    for (u32 part = 0; part < whole.parts; ++part) {
      parts.push_back(
          {part_of(whole, part), static_cast<Cell*>(pool) + u64{jobs[job].fresh} * p.slots});
    }
  }
  std::ranges::sort(parts, std::greater{}, [](const Part& part) { return part.rows.rows; });
  return parts;
}

/// Adds a thread's own sums to a histogram that other threads add to as well.
void merge(const Cell* from, Cell* to, std::size_t count) {
  struct alignas(64) Lock {
    std::atomic_flag held;
  };
  static std::array<Lock, 61> locks;
  std::atomic_flag& held = locks[reinterpret_cast<std::uintptr_t>(to) / 16 % locks.size()].held;
  while (held.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
  for (std::size_t i = 0; i < count; ++i) to[i] += from[i];
  held.clear(std::memory_order_release);
}

/// Sums some words of a tile over some rows. A block of rows is copied first, and then each word's
/// columns take a pass over it, so that the bins in use fit the first-level cache. The passes also
/// prefetch the next block.
class WordSummer {
 public:
  static constexpr u32 most_words = 4;

  WordSummer(const TileColumn* columns, u32 words, const u64* tile, u32 stride, const Pair* pairs)
      : columns_(columns), words_(words), tile_(tile), stride_(stride), pairs_(pairs) {}

  void sum(const Part& part, const u32* order) {
    const bool alone = part.rows.parts == 1;
    Scratch& scratch = own_scratch();
    for (u32 k = 0; k < words_ * word_columns; ++k) {
      const TileColumn column = columns_[k];
      bins_[k] =
          alone && column.codes != 0 ? part.histogram + column.first_slot : scratch.bins[k].data();
      std::fill_n(bins_[k], std::max(column.codes, 1U), Cell{});
    }
    const u32* rows = order + part.rows.start;
    for (u32 done = 0; done < part.rows.rows; done += block) {
      const u32 count = std::min(block, part.rows.rows - done);
      const bool more = part.rows.rows - done >= 2 * block;
      gather(rows + done, count, scratch);
      for (u32 w = 0; w < words_; ++w) {
        // With no whole block ahead, this one is prefetched again, which costs next to nothing.
        const u32* ahead = rows + done + (more ? block + w * (block / words_) : 0);
        if (columns_[w * word_columns + word_columns / 2].codes == 0) {
          pass<word_columns / 2>(w, count, ahead, scratch);
        } else {
          pass<word_columns>(w, count, ahead, scratch);
        }
      }
    }
    for (u32 k = 0; k < words_ * word_columns && !alone; ++k) {
      merge(bins_[k], part.histogram + columns_[k].first_slot, columns_[k].codes);
    }
  }

 private:
  static constexpr u32 block = 2048;

  struct Scratch {
    // Odd lengths keep equal indices in different cache sets.
    std::array<std::array<Cell, 260>, std::size_t{most_words} * word_columns> bins;
    std::array<std::array<u64, block + 24>, most_words> words;
    std::array<Pair, block> pairs;
  };

  static Scratch& own_scratch() {
    thread_local const auto scratch = std::make_unique<Scratch>();
    return *scratch;
  }

  void gather(const u32* rows, u32 count, Scratch& scratch) const {
    const auto copy = [=, &scratch, tile = tile_, stride = stride_, pairs = pairs_](u32 words) {
      for (std::size_t i = 0; i < count; ++i) {
        const std::size_t soon = rows[std::min<std::size_t>(i + 16, count - 1)];
        __builtin_prefetch(tile + soon * stride);
        __builtin_prefetch(pairs + soon);
        const std::size_t row = rows[i];
        scratch.pairs[i] = pairs[row];
        for (u32 w = 0; w < words; ++w) scratch.words[w][i] = tile[row * stride + w];
      }
    };
    words_ == most_words ? copy(most_words) : copy(words_);
  }

  template <u32 Columns>
  void pass(u32 w, u32 count, const u32* ahead, const Scratch& scratch) const {
    std::array<Cell*, Columns> bins;
    std::copy_n(&bins_[std::size_t{w} * word_columns], Columns, bins.begin());
    const auto* codes = reinterpret_cast<const u8*>(scratch.words[w].data());
    const Pair* pairs = scratch.pairs.data();
    const u32 slowdown = words_ == most_words ? 2 : words_ / 2;
    const u32 step = 1U << slowdown;
    for (std::size_t first = 0; first < count; first += step) {
      const std::size_t soon = ahead[first >> slowdown];
      __builtin_prefetch(tile_ + soon * stride_, 0, 2);
      __builtin_prefetch(pairs_ + soon, 0, 2);
      const std::size_t end = std::min<std::size_t>(first + step, count);
      for (std::size_t i = first; i < end; ++i) {
        const Cell value = widened(pairs[i]);
#pragma GCC unroll 8
        for (u32 k = 0; k < Columns; ++k) bins[k][codes[i * word_columns + k]] += value;
      }
    }
  }

  const TileColumn* columns_;
  u32 words_;
  const u64* tile_;
  u32 stride_;
  const Pair* pairs_;
  std::array<Cell*, std::size_t{most_words} * word_columns> bins_{};
};

}  // namespace

void run_on_cpu(CpuLaunch<ClearHistograms> launch, const Job* jobs, const Tally* own,
                const Tally* all, Bin* pool) {
  const Summing p = launch.params;
  for (u32 job = 0; job < p.jobs; ++job) {
    const u32 parts = summed_rows(p, jobs + job, own[job], all[job]).parts;
    if (parts < 2) continue;  // the loops below clear what they sum alone
    Bin* histogram = pool + u64{jobs[job].fresh} * p.slots;
    launch.thread_pool.ranges(p.slots, 16384, [&](std::size_t begin, std::size_t end) {
      std::fill(histogram + begin, histogram + end, Bin{});
    });
  }
}

void sum_columns_on_cpu(const Summing& p, const ThreadPool& thread_pool, const Job* jobs,
                        const Tally* own, const Tally* all, const TileColumn* columns,
                        const u64* tiles, const u32* order, const Pair* pairs, Atomic* pool) {
  const std::vector<Part> parts = parts_of(p, jobs, own, all, pool);
  // A task takes a whole tile's words, unless that would leave threads idle.
  u32 words = p.shape.tile_words;
  while (words > 1 && parts.size() * divide_up(p.shape.words, words) < thread_pool.size())
    words /= 2;
  const u32 slabs = divide_up(p.shape.words, words);
  thread_pool.run(parts.size() * slabs, [&](std::size_t task, unsigned) {
    const u32 first = u32(task % slabs) * words;
    WordSummer summer(columns + std::size_t{first} * word_columns,
                      std::min(words, p.shape.words - first), tiles + word_start(p.shape, first),
                      p.shape.tile_words, pairs);
    with_simd([&](auto) { summer.sum(parts[task / slabs], order); });
  });
}

void run_on_cpu(CpuLaunch<SumEntries> launch, const Job* jobs, const Tally* own, const Tally* all,
                const u64* entry_offsets, const u32* entries, const u32* order, const Pair* pairs,
                Atomic* pool) {
  const Summing p = launch.params;
  const u32 first = p.first_entry_slot;
  const std::vector<Part> parts = parts_of(p, jobs, own, all, pool);
  launch.thread_pool.run(parts.size(), [&](std::size_t task, unsigned) {
    const Part& part = parts[task];
    const bool alone = part.rows.parts == 1;
    std::vector<Cell> scratch(alone ? 0 : p.slots - first);
    Cell* bins = alone ? part.histogram + first : scratch.data();
    if (alone) std::fill_n(bins, p.slots - first, Cell{});
    const u32* rows = order + part.rows.start;
    for (u32 i = 0; i < part.rows.rows; ++i) {
      if (i + 16 < part.rows.rows) {
        __builtin_prefetch(entry_offsets + rows[i + 16]);
        __builtin_prefetch(pairs + rows[i + 16]);
        __builtin_prefetch(entries + entry_offsets[rows[i + 8]]);
      }
      const Cell value = widened(pairs[rows[i]]);
      const u32* end = entries + entry_offsets[rows[i] + 1];
      for (const u32* entry = entries + entry_offsets[rows[i]]; entry != end; ++entry) {
        bins[std::size_t{*entry} - first] += value;
      }
    }
    if (!alone) merge(bins, part.histogram + first, scratch.size());
  });
}

}  // namespace tanglewood::boost
