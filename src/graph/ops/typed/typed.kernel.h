// A grouped GEMM, in which the edges of CSR row i use matrix i, and the gradient of those matrices.
// A group owns one task, one diagonal block, and one tile of the result that is 8 vectors wide.
#pragma once

#include "graph/ops/plan/subwarp.kernel.h"

namespace tanglewood {
namespace graph {

/// A matrix is `blocks` diagonal blocks of `inputs` by `outputs`.
struct TypedShape {
  u32 blocks;
  u32 inputs;
  u32 outputs;
};

enum : u32 {
  tile_vectors = 8,
  typed_group_size = 128,
  tile_rows = typed_group_size / tile_vectors
};

/// Loads the vector at `column` of each of the rows `ids`, which are `width` wide and `stride`
/// apart. The branch is outside the loop, so that all the loads are in flight together.
template <u32 Count, class A>
TW_FN void load_rows(In<A> rows, TW_THREAD const u32* ids, u32 stride, u32 column, u32 width,
                     TW_THREAD Vector<A>* vectors) {
  const Columns columns = {column, 1, width};
  if (width % (16 / sizeof(A)) == 0 && column < width) {
    TW_UNROLL
    for (u32 r = 0; r < Count; ++r) {
      vectors[r] = *In<Vector<A>>(rows + column + u64(ids[r]) * stride);
    }
  } else {
    TW_UNROLL
    for (u32 r = 0; r < Count; ++r) {
      vectors[r] = load_vector<false>(rows + u64(ids[r]) * stride, columns, true);
    }
  }
}

template <class A>
TW_FN void store_to(Out<A> row, u32 column, u32 width, Vector<A> vector) {
  const Columns columns = {column, 1, width};
  if (width % (16 / sizeof(A)) == 0) {
    store_vector<true>(row, columns, vector);
  } else {
    store_vector<false>(row, columns, vector);
  }
}

template <class A>
TW_FN void add_scaled(TW_THREAD Vector<A>& sums, A factor, Vector<A> vector) {
  TW_UNROLL
  for (u32 k = 0; k < 16 / sizeof(A); ++k) {
    sums.at[k] = multiply_add(factor, vector.at[k], sums.at[k]);
  }
}

/// out[edge] = x[index] · matrices[row]. A thread computes one vector of 8 edges at a time.
template <class A>
struct TypedProduct {
  TW_KERNEL(typed_group_size)
  enum : u32 { size = 16 / sizeof(A), tile = tile_vectors * size, rows_each = 8 };
  struct Params {
    TypedShape shape;
    u32 tasks;
    u32 tiles;  // across the outputs
  };
  struct Shared {
    Vector<A> x[tile_rows * rows_each][tile_vectors + 1];  // padded against bank conflicts
    Vector<A> matrix[tile][tile_vectors];
  };

  /// For matrices of one column, such as attention's. The lanes that load a row multiply it.
  static TW_FN void multiply_by_vector(Thread t, TypedShape shape, Task task, u32 block,
                                       In<u32> indices, In<u32> edges, In<A> x, In<A> matrices,
                                       Out<A> out) {
    const u32 tile_column = t.index % tile_vectors;
    const u32 tile_row = t.index / tile_vectors;
    for (u32 first = task.begin; first < task.end; first += tile_rows * rows_each) {
      const In<A> matrix = matrices + (u64(task.row) * shape.blocks + block) * shape.inputs;
      u32 ids[rows_each];
      TW_UNROLL
      for (u32 r = 0; r < rows_each; ++r) {
        ids[r] = indices[min_of(first + r * tile_rows + tile_row, task.end - 1)];
      }
      const u32 own_edge = first + tile_column * tile_rows + tile_row;
      const u64 edge = edges[min_of(own_edge, task.end - 1)];
      A dots[rows_each] = {};
      for (u32 input = tile_column * size; input < shape.inputs; input += tile) {
        Vector<A> vectors[rows_each];
        load_rows<rows_each>(x + block * shape.inputs, ids, shape.blocks * shape.inputs, input,
                             shape.inputs, vectors);
        const Columns columns = {input, 1, shape.inputs};
        const Vector<A> factors = load_vector<false>(matrix, columns, true);
        TW_UNROLL
        for (u32 r = 0; r < rows_each; ++r) {
          TW_UNROLL
          for (u32 k = 0; k < size; ++k) {
            dots[r] = multiply_add(factors.at[k], vectors[r].at[k], dots[r]);
          }
        }
      }
      const A dot = reduce_scatter<3>(t, dots);
      if (own_edge < task.end) out[edge * shape.blocks + block] = dot;
    }
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<Task> tasks, In<u32> indices,
                        In<u32> edges, In<A> x, In<A> matrices, Out<A> out) {
    const TypedShape shape = p.shape;
    const Task task = tasks[t.group / p.tiles / shape.blocks];
    const u32 block = t.group / p.tiles % shape.blocks;
    if (shape.outputs == 1) {
      return multiply_by_vector(t, shape, task, block, indices, edges, x, matrices, out);
    }
    const u32 tile_column = t.index % tile_vectors;
    const u32 tile_row = t.index / tile_vectors;
    const u32 column = t.group % p.tiles * tile + tile_column * size;
    for (u32 first = task.begin; first < task.end; first += tile_rows * rows_each) {
      const u64 matrix = (u64(task.row) * shape.blocks + block) * shape.inputs;
      u32 ids[rows_each];
      TW_UNROLL
      for (u32 r = 0; r < rows_each; ++r) {
        ids[r] = indices[min_of(first + r * tile_rows + tile_row, task.end - 1)];
      }
      Vector<A> sums[rows_each] = {};
      for (u32 input = 0; input < shape.inputs; input += tile) {
        Vector<A> vectors[rows_each];
        load_rows<rows_each>(x + block * shape.inputs, ids, shape.blocks * shape.inputs,
                             input + tile_column * size, shape.inputs, vectors);
        // A matrix of one tile is loaded only in the first round.
        for (u32 k = tile_row; k < tile && (first == task.begin || shape.inputs > tile);
             k += tile_rows) {
          const Columns columns = {column, 1, shape.outputs};
          s.matrix[k][tile_column] = load_vector<false>(
              matrices + (matrix + input + k) * shape.outputs, columns, input + k < shape.inputs);
        }
        TW_UNROLL
        for (u32 r = 0; r < rows_each; ++r) s.x[r * tile_rows + tile_row][tile_column] = vectors[r];
        barrier(t);
        for (u32 step = 0; step < tile_vectors && input + step * size < shape.inputs; ++step) {
          Vector<A> factors[size];
          TW_UNROLL
          for (u32 k = 0; k < size; ++k) factors[k] = s.matrix[step * size + k][tile_column];
          TW_UNROLL
          for (u32 r = 0; r < rows_each; ++r) {
            const Vector<A> values = s.x[r * tile_rows + tile_row][step];
            TW_UNROLL
            for (u32 k = 0; k < size; ++k) add_scaled(sums[r], values.at[k], factors[k]);
          }
        }
        barrier(t);
      }
      TW_UNROLL
      for (u32 r = 0; r < rows_each; ++r) {
        ids[r] = edges[min_of(first + r * tile_rows + tile_row, task.end - 1)];
      }
      TW_UNROLL
      for (u32 r = 0; r < rows_each; ++r) {
        if (first + r * tile_rows + tile_row >= task.end) continue;
        store_to(out + (u64(ids[r]) * shape.blocks + block) * shape.outputs, column, shape.outputs,
                 sums[r]);
      }
    }
  }
};

/// matrices[row] = Σ scales[edge] x[x_id]ᵀ y[y_id]. Each warp sums the whole tile over a quarter of
/// the edges.
template <class A>
struct TypedOuterSum {
  TW_KERNEL(typed_group_size)
  enum : u32 { size = 16 / sizeof(A), tile = tile_vectors * size, staged = 64 };
  enum : u32 {
    warps = group_size / warp_size,
    inputs_each = 2 * size,
    rows_each = staged / tile_rows
  };
  struct Params {
    TypedShape shape;
    u32 tasks;
    u32 input_tiles;
    u32 output_tiles;
    u32 scaled;
  };
  struct Shared {
    Vector<A> rows[2 * staged][tile_vectors];  // of x, then of y; reused for each warp's tile
  };

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<Task> tasks, In<u32> x_ids,
                        In<u32> y_ids, In<u32> edges, In<A> x, In<A> y, In<A> scales,
                        Out<A> matrices, Out<A> partials) {
    const TypedShape shape = p.shape;
    const u32 tiles = p.input_tiles * p.output_tiles;
    const Task task = tasks[t.group / tiles / shape.blocks];
    if (task.row == no_id) return;
    const u32 block = t.group / tiles % shape.blocks;
    const u32 tile_column = t.index % tile_vectors;
    const u32 tile_row = t.index / tile_vectors;
    const u32 input = t.group % tiles / p.output_tiles * tile;
    const u32 column = t.group % p.output_tiles * tile + tile_column * size;
    const u32 quarter = t.lane / tile_vectors;

    Vector<A> sums[inputs_each] = {};
    for (u32 first = task.begin; first < task.end; first += staged) {
      u32 from[rows_each];
      u32 to[rows_each];
      A factors[rows_each];
      TW_UNROLL
      for (u32 r = 0; r < rows_each; ++r) {
        const u32 at = min_of(first + r * tile_rows + tile_row, task.end - 1);
        from[r] = x_ids[at];
        to[r] = y_ids[at];
        factors[r] = p.scaled != 0 ? scales[edges[at]] : A(1);
      }
      Vector<A> lefts[rows_each];
      Vector<A> rights[rows_each];
      load_rows<rows_each>(x + block * shape.inputs, from, shape.blocks * shape.inputs,
                           input + tile_column * size, shape.inputs, lefts);
      load_rows<rows_each>(y + block * shape.outputs, to, shape.blocks * shape.outputs, column,
                           shape.outputs, rights);
      TW_UNROLL
      for (u32 r = 0; r < rows_each; ++r) {
        const u32 row = r * tile_rows + tile_row;
        const bool wanted = first + row < task.end;
        TW_UNROLL
        for (u32 k = 0; k < size; ++k) {
          lefts[r].at[k] = wanted ? factors[r] * lefts[r].at[k] : A(0);
          rights[r].at[k] = wanted ? rights[r].at[k] : A(0);
        }
        s.rows[row][tile_column] = lefts[r];
        s.rows[staged + row][tile_column] = rights[r];
      }
      barrier(t);
      TW_UNROLL
      for (u32 r = 0; r < staged; r += warps) {
        const Vector<A> low = s.rows[r + t.warp][2 * quarter];
        const Vector<A> high = s.rows[r + t.warp][2 * quarter + 1];
        const Vector<A> right = s.rows[staged + r + t.warp][tile_column];
        TW_UNROLL
        for (u32 k = 0; k < size; ++k) {
          add_scaled(sums[k], low.at[k], right);
          add_scaled(sums[size + k], high.at[k], right);
        }
      }
      barrier(t);
    }

    TW_UNROLL
    for (u32 k = 0; k < inputs_each; ++k) {
      s.rows[t.warp * tile + quarter * inputs_each + k][tile_column] = sums[k];
    }
    barrier(t);
    const bool whole_row = task.partial == no_id;
    const u64 matrix =
        (u64(whole_row ? task.row : task.partial) * shape.blocks + block) * shape.inputs;
    for (u32 k = tile_row; k < tile && input + k < shape.inputs; k += tile_rows) {
      Vector<A> total = {};
      for (u32 warp = 0; warp < warps; ++warp) {
        add_scaled(total, A(1), s.rows[warp * tile + k][tile_column]);
      }
      store_to((whole_row ? matrices : partials) + (matrix + input + k) * shape.outputs, column,
               shape.outputs, total);
    }
  }
};

}  // namespace graph
}  // namespace tanglewood
