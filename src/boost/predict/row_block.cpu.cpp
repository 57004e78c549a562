// `TraverseRowBlock` on the CPU. A task codes a block of rows, and then *sweeps* each tree: every
// row holds the first leaf below the node that it has reached, and each split, parents first,
// advances the rows that are at it and go right. That visits every split, but a whole vector of
// rows at a time and with no branch or gather. Other trees are traversed, several rows at once.
#include <algorithm>
#include <array>
#include <vector>

#include "boost/predict/coded_forest.h"
#include "runtime/simd.h"

namespace tanglewood::boost {
namespace {

constexpr u32 block_rows = 256;

template <class T>
struct alignas(64) Block : std::array<T, block_rows> {};

/// Codes a block of values, which it overwrites.
void encode(FeatureCoder coder, const Real* bounds, Block<Real>& x, Block<u8>& codes) {
  const Real* own = bounds + coder.first_bound;
  const auto convert_all = [&](u32 kind) {
    for (Real& value : x) value = lookup_value(kind, flushed(value));
  };
  // With a constant kind, the loop has no branch.
  switch (coder.kind) {
    case missing_none:
      convert_all(missing_none);
      break;
    case missing_zero:
      convert_all(missing_zero);
      break;
    case missing_nan:
      convert_all(missing_nan);
      break;
    default:
      convert_all(coder_categorical);
  }

  // Counting takes a vector of rows at a time, and so does the first levels of the search.
  constexpr u32 max_counted = 16;
  const u32 stride = std::max(1U, 2 * coder.half_span / max_counted);
  Block<u64> ranks{};
  for (u32 i = stride - 1; i + 1 < 2 * coder.half_span; i += stride) {
    const Real bound = own[i];
    for (u32 row = 0; row < block_rows; ++row) ranks[row] += u64(bound < x[row]);
  }
  for (u64& rank : ranks) rank *= stride;
  for (u64 step = stride / 2; step > 0; step /= 2) {
    const Real* middle = own + step - 1;
    for (u32 row = 0; row < block_rows; ++row)
      ranks[row] += u64(middle[ranks[row]] < x[row]) * step;
  }

  const auto finish = [&](u32 kind) {
    for (u32 row = 0; row < block_rows; ++row)
      ranks[row] = code_at(kind, own, u32(ranks[row]), x[row]);
  };
  coder.kind == coder_categorical ? finish(coder_categorical) : finish(missing_nan);
  for (u32 row = 0; row < block_rows; ++row) codes[row] = u8(ranks[row]);
}

template <class Value>
void read_column(const MatrixShape& m, const u32* values, u32 first, u32 count, u32 feature,
                 Block<Real>& x) {
  const Value* from = reinterpret_cast<const Value*>(values) + m.origin + first * m.row_stride +
                      feature * m.column_stride;
  for (u32 row = 0; row < count; ++row) x[row] = real(f64(from[row * m.row_stride]));
}

void sweep(const CodedSplit* coded_splits, const u16* sweep_steps, u32 count,
           const Block<u8>* codes, Block<u16>& found) {
  Block<u8> leaves;
  leaves.fill(u8(sweep_steps[0]));
  for (u32 i = 0; i < count; ++i) {
    const Block<u8>& code = codes[coded_splits[i].coder];
    // Offset by 128, a signed comparison does the work of an unsigned one.
    const u8 bias = coded_splits[i].bias + 128;
    const i8 threshold = i8(coded_splits[i].threshold + 128);
    const u8 from = u8(sweep_steps[i]);
    const u8 to = u8(sweep_steps[i] >> 8);
    for (u32 row = 0; row < block_rows; ++row) {
      leaves[row] =
          (u8(leaves[row] == from) & u8(i8(code[row] + bias) > threshold)) != 0 ? to : leaves[row];
    }
  }
  std::ranges::copy(leaves, found.begin());
}

void traverse(const CodedSplit* coded_splits, const u32* sets, u32 start, u32 rows,
              const Block<u8>* codes, Block<u16>& found) {
  // The rows that have not yet reached a leaf all take one step, so no step waits for another.
  Block<u8> active;
  for (u32 row = 0; row < rows; ++row) active[row] = u8(row);
  found.fill(0);
  for (u32 count = rows; count > 0;) {
    u32 kept = 0;
    for (u32 i = 0; i < count; ++i) {
      const u8 row = active[i];
      const u32 index = start + found[row];
      const CodedSplit& coded = coded_splits[index];
      const u32 code = codes[coded.coder][row];
      u32 right = u32(u8(code + coded.bias) > coded.threshold);
      if (sets != nullptr) {
        const u32 outside = ~sets[u64{index} * category_set_words + code / 32] >> code % 32 & 1;
        right ^= (right ^ outside) & coded.bias / categorical_bias;
      }
      const u32 child = coded.left ^ ((coded.left ^ coded.right) & -right);
      found[row] = u16(child & ~leaf_flag);
      active[kept] = row;
      kept += u32(child < leaf_flag);
    }
    count = kept;
  }
}

struct RowBlockJob {
  void code_dense(u32 first, u32 count, Block<u8>* codes) const {
    Block<Real> x{};
    for (const FeatureCoder& coder : coders) {
      if (coder.feature >= p.shape.columns) {
        x.fill(real(0));
      } else {
        with_value_type(p.shape.type, [&]<class T>(T) {
          read_column<T>(p.shape, values, first, count, coder.feature, x);
        });
      }
      encode(coder, bounds, x, *codes++);
    }
  }

  void code_sparse(u32 first, u32 count, Block<u8>* codes) const {
    for (std::size_t i = 0; i < coders.size(); ++i) {
      codes[i].fill(u8(TraverseRowBlock::code_of(coders[i], bounds, real(0))));
    }
    for (u32 row = 0; row < count; ++row) {
      for (i64 i = offsets[first + row]; i < offsets[first + row + 1]; ++i) {
        const u32 feature = indices[p.shape.origin + i];
        if (feature + 1 >= first_coders.size()) break;
        const Real x = flushed(stored_value(p.shape, values, p.shape.origin + i));
        for (u32 coder = first_coders[feature]; coder < first_coders[feature + 1]; ++coder) {
          codes[coder][row] = u8(TraverseRowBlock::code_of(coders[coder], bounds, x));
        }
      }
    }
  }

  void predict(u32 first, u32 count, Block<u8>* codes) const {
    p.shape.is_sparse != 0 ? code_sparse(first, count, codes) : code_dense(first, count, codes);
    const u64 trees = u64{p.rounds} * p.outputs;
    for (u32 output = 0; output < p.outputs; ++output) {
      Block<Real> totals{};
      for (u32 tree = output; tree < trees; tree += p.outputs) {
        const u32 start = starts[tree];
        Block<u16> found;
        if (sweep_steps[start] != 0) {
          sweep(coded_splits + start, sweep_steps + start, starts[tree + 1] - start, codes, found);
        } else {
          traverse(coded_splits, sets, start, count, codes, found);
        }
        if (p.wants_leaves != 0) {
          for (u32 row = 0; row < count; ++row) leaves[(first + row) * trees + tree] = found[row];
          continue;
        }
        const Real* own = leaf_values + start + tree;
        for (u32 row = 0; row < block_rows; ++row) totals[row] = totals[row] + own[found[row]];
      }
      for (u32 row = 0; row < count && p.wants_leaves == 0; ++row) {
        scores[u64{first + row} * p.outputs + output] = totals[row];
      }
    }
  }

  TraverseRowBlock::Params p;
  const u32* values;
  const i64* offsets;
  const u32* indices;
  std::span<const FeatureCoder> coders;
  const Real* bounds;
  const u32* starts;
  const CodedSplit* coded_splits;
  const u32* sets;
  const u16* sweep_steps;
  const Real* leaf_values;
  Real* scores;
  i32* leaves;
  std::vector<u32> first_coders{};  // of each feature, for a sparse matrix
};

}  // namespace

void run_on_cpu(CpuLaunch<TraverseRowBlock> launch, const u32* values, const i64* offsets,
                const u32* indices, const FeatureCoder* coders, const Real* bounds,
                const u32* starts, const CodedSplit* coded_splits, const u32* sets,
                const u16* sweep_steps, const Real* leaf_values, Real* scores, i32* leaves) {
  const TraverseRowBlock::Params& p = launch.params;
  RowBlockJob job{p,           values, offsets,      indices, {coders, p.coders},
                  bounds,      starts, coded_splits, sets,    sweep_steps,
                  leaf_values, scores, leaves};
  if (p.shape.is_sparse != 0) {
    for (u32 i = 0; i < p.coders; ++i) job.first_coders.resize(coders[i].feature + 1, i);
    job.first_coders.push_back(p.coders);
  }
  launch.thread_pool.ranges(divide_up(p.shape.rows, block_rows), 1, [&](u64 begin, u64 end) {
    std::vector<Block<u8>> codes(p.coders);
    with_simd([&](auto /*simd*/) {
      for (u64 block = begin; block < end; ++block) {
        const u32 first = u32(block * block_rows);
        job.predict(first, std::min(block_rows, p.shape.rows - first), codes.data());
      }
    });
  });
}

}  // namespace tanglewood::boost
