// Dense products in which each edge has the matrix of its row, and the gradient of those matrices.
// A group owns one task, one diagonal block, and one tile of the result that is 8 pieces wide.
#pragma once

#include "graph/ops/element.kernel.h"
#include "graph/ops/task.kernel.h"

namespace tanglewood {
namespace graph {

/// A matrix is `blocks` diagonal blocks of `inputs` by `outputs`.
struct TypedShape {
  u32 blocks;
  u32 inputs;
  u32 outputs;
};

enum : u32 { tile_pieces = 8, typed_group_size = 128, tile_rows = typed_group_size / tile_pieces };

/// The piece of a block's row that starts at `column`. The row has `width` columns.
template <class A>
TW_FN Piece<A> load_from(In<A> row, u32 column, u32 width, bool wanted) {
  const Columns columns = {column, 1, width};
  if (width % (16 / sizeof(A)) == 0) return load_piece<true>(row, columns, wanted);
  return load_piece<false>(row, columns, wanted);
}

template <class A>
TW_FN void store_to(Out<A> row, u32 column, u32 width, Piece<A> piece) {
  const Columns columns = {column, 1, width};
  if (width % (16 / sizeof(A)) == 0) {
    store_piece<true>(row, columns, piece);
  } else {
    store_piece<false>(row, columns, piece);
  }
}

template <class A>
TW_FN void add_scaled(TW_THREAD Piece<A>& sums, A factor, Piece<A> piece) {
  TW_UNROLL
  for (u32 k = 0; k < 16 / sizeof(A); ++k) {
    sums.at[k] = multiply_add(factor, piece.at[k], sums.at[k]);
  }
}

/// out[edge] = x[index] · matrices[row]. A thread computes one piece of 8 edges at a time.
template <class A>
struct TypedProduct {
  TW_KERNEL(typed_group_size)
  enum : u32 { size = 16 / sizeof(A), tile = tile_pieces * size, rows_each = 8 };
  struct Params {
    TypedShape shape;
    u32 tasks;
    u32 tiles;  // across the outputs
  };
  struct Shared {
    Piece<A> x[tile_rows * rows_each][tile_pieces + 1];  // the spare piece staggers the banks
    Piece<A> matrix[tile][tile_pieces];
  };

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<Task> tasks, In<u32> indices,
                        In<u32> edges, In<A> x, In<A> matrices, Out<A> out) {
    const TypedShape shape = p.shape;
    const Task task = tasks[t.group / p.tiles / shape.blocks];
    const u32 block = t.group / p.tiles % shape.blocks;
    const u32 piece = t.index % tile_pieces;
    const u32 line = t.index / tile_pieces;
    const u32 column = t.group % p.tiles * tile + piece * size;
    for (u32 first = task.begin; first < task.end; first += tile_rows * rows_each) {
      const u64 matrix = (u64(task.row) * shape.blocks + block) * shape.inputs;
      Piece<A> sums[rows_each] = {};
      for (u32 input = 0; input < shape.inputs; input += tile) {
        TW_UNROLL
        for (u32 r = 0; r < rows_each; ++r) {
          const u64 from = indices[lesser(first + r * tile_rows + line, task.end - 1)];
          s.x[r * tile_rows + line][piece] =
              load_from(x + (from * shape.blocks + block) * shape.inputs, input + piece * size,
                        shape.inputs, true);
        }
        for (u32 k = line; k < tile; k += tile_rows) {
          s.matrix[k][piece] = load_from(matrices + (matrix + input + k) * shape.outputs, column,
                                         shape.outputs, input + k < shape.inputs);
        }
        barrier(t);
        for (u32 step = 0; step < tile_pieces && input + step * size < shape.inputs; ++step) {
          Piece<A> factors[size];
          TW_UNROLL
          for (u32 k = 0; k < size; ++k) factors[k] = s.matrix[step * size + k][piece];
          TW_UNROLL
          for (u32 r = 0; r < rows_each; ++r) {
            const Piece<A> values = s.x[r * tile_rows + line][step];
            TW_UNROLL
            for (u32 k = 0; k < size; ++k) add_scaled(sums[r], values.at[k], factors[k]);
          }
        }
        barrier(t);
      }
      TW_UNROLL
      for (u32 r = 0; r < rows_each; ++r) {
        const u32 at = first + r * tile_rows + line;
        if (at >= task.end) continue;
        store_to(out + (u64(edges[at]) * shape.blocks + block) * shape.outputs, column,
                 shape.outputs, sums[r]);
      }
    }
  }
};

/// matrices[row] = Σ scales[edge] x[x_id]ᵀ y[y_id]. Each wave sums the whole tile over a quarter of
/// the edges.
template <class A>
struct TypedOuterSum {
  TW_KERNEL(typed_group_size)
  enum : u32 { size = 16 / sizeof(A), tile = tile_pieces * size, staged = 64 };
  enum : u32 { waves = group_size / wave_size, inputs_each = 2 * size };
  struct Params {
    TypedShape shape;
    u32 tasks;
    u32 input_tiles;
    u32 output_tiles;
    u32 scaled;
  };
  struct Shared {
    Piece<A> rows[2 * staged][tile_pieces];  // of x, then of y; at last, each wave's tile
  };

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<Task> tasks, In<u32> x_ids,
                        In<u32> y_ids, In<u32> edges, In<A> x, In<A> y, In<A> scales,
                        Out<A> matrices, Out<A> parts) {
    const TypedShape shape = p.shape;
    const u32 tiles = p.input_tiles * p.output_tiles;
    const Task task = tasks[t.group / tiles / shape.blocks];
    if (task.row == no_id) return;
    const u32 block = t.group / tiles % shape.blocks;
    const u32 piece = t.index % tile_pieces;
    const u32 line = t.index / tile_pieces;
    const u32 input = t.group % tiles / p.output_tiles * tile;
    const u32 column = t.group % p.output_tiles * tile + piece * size;
    const u32 quarter = t.lane / tile_pieces;

    Piece<A> sums[inputs_each] = {};
    for (u32 first = task.begin; first < task.end; first += staged) {
      TW_UNROLL
      for (u32 r = 0; r < staged; r += tile_rows) {
        const bool wanted = first + r + line < task.end;
        const u32 at = wanted ? first + r + line : first;
        Piece<A> left = {};
        add_scaled(left, p.scaled != 0 && wanted ? scales[edges[at]] : A(1),
                   load_from(x + (u64(x_ids[at]) * shape.blocks + block) * shape.inputs,
                             input + piece * size, shape.inputs, wanted));
        s.rows[r + line][piece] = left;
        s.rows[staged + r + line][piece] =
            load_from(y + (u64(y_ids[at]) * shape.blocks + block) * shape.outputs, column,
                      shape.outputs, wanted);
      }
      barrier(t);
      TW_UNROLL
      for (u32 r = 0; r < staged; r += waves) {
        const Piece<A> low = s.rows[r + t.wave][2 * quarter];
        const Piece<A> high = s.rows[r + t.wave][2 * quarter + 1];
        const Piece<A> right = s.rows[staged + r + t.wave][piece];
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
      s.rows[t.wave * tile + quarter * inputs_each + k][piece] = sums[k];
    }
    barrier(t);
    const bool whole = task.slot == no_id;
    const u64 matrix = (u64(whole ? task.row : task.slot) * shape.blocks + block) * shape.inputs;
    for (u32 k = line; k < tile && input + k < shape.inputs; k += tile_rows) {
      Piece<A> total = {};
      for (u32 wave = 0; wave < waves; ++wave)
        add_scaled(total, A(1), s.rows[wave * tile + k][piece]);
      store_to((whole ? matrices : parts) + (matrix + input + k) * shape.outputs, column,
               shape.outputs, total);
    }
  }
};

}  // namespace graph
}  // namespace tanglewood
