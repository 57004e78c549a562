// Messages of any form, a column at a time: what the team kernels do not cover.
#pragma once

#include "graph/ops/spmm/merge.kernel.h"

namespace tanglewood {
namespace graph {

enum class Binary : u32 { copy, add, sub, mul, div };

/// An operand has `width` columns, and each serves `repeat` neighbouring columns of the message. If
/// that does not cover the message, the pattern starts again.
struct Broadcast {
  u32 width;
  u32 repeat;
};

TW_FN u32 column_in(Broadcast operand, u32 column) {
  return column / operand.repeat % operand.width;
}

template <class A>
TW_FN A apply(Binary op, A lhs, A rhs) {
  if (op == Binary::div) return lhs / rhs;
  return op == Binary::mul ? lhs * rhs : op == Binary::add ? lhs + rhs : lhs - rhs;
}

/// `op(lhs, rhs)`, of `width` columns. A copy has no `rhs`.
struct Message {
  Binary op;
  u32 width;
  Broadcast lhs;
  Broadcast rhs;
};

/// Each edge's message. An operand is indexed by its ids if it has any, and else by the edge. An
/// item is one value, or one piece where rows are `whole` pieces and nothing broadcasts.
template <class T>
struct MapEdges {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    Message message;
    u32 items_per_edge;
    u32 whole;
    u32 lhs_has_ids;
    u32 rhs_has_ids;
  };
  static TW_FN void item(u64 i, Params p, In<u32> lhs_ids, In<u32> rhs_ids, In<T> lhs, In<T> rhs,
                         Out<T> out) {
    const Message m = p.message;
    const u64 edge = p.count >> 32 == 0 ? u32(i) / p.items_per_edge : i / p.items_per_edge;
    const u32 column = u32(i - edge * p.items_per_edge);
    const u64 left = (p.lhs_has_ids != 0 ? lhs_ids[edge] : edge) * m.lhs.width;
    const u64 right = (p.rhs_has_ids != 0 ? rhs_ids[edge] : edge) * m.rhs.width;
    if (p.whole == 0) {
      T value = lhs[left + (m.lhs.width == m.width ? column : column_in(m.lhs, column))];
      if (m.op != Binary::copy) {
        const T other = rhs[right + (m.rhs.width == m.width ? column : column_in(m.rhs, column))];
        value = narrow<T>(apply(m.op, widen(value), widen(other)));
      }
      out[i] = value;
      return;
    }
    Piece<T> piece = In<Piece<T>>(lhs + left)[column];
    if (m.op != Binary::copy) {
      const Piece<T> other = In<Piece<T>>(rhs + right)[column];
      TW_UNROLL
      for (u32 k = 0; k < 16 / sizeof(T); ++k) {
        piece.at[k] = narrow<T>(apply(m.op, widen(piece.at[k]), widen(other.at[k])));
      }
    }
    *Out<Piece<T>>(out + i * (16 / sizeof(T))) = piece;
  }
};

/// Reduces `op(lhs[index], rhs[edge])`, and for an extreme notes the edge that won. If `masked`, an
/// edge counts only where it is the winner in `mask[index]`. An item is a task and a column.
template <class T>
struct ReduceRows {
  TW_KERNEL(256)
  enum : u32 { batch = 4 };
  using A = Wide<T>;
  struct Params {
    u64 count;
    Message message;
    Reducer reducer;
    Divisor divisor;
    u32 masked;
  };

  static TW_FN void store(Params p, Task task, u32 column, A value, u32 winner, Out<T> out,
                          Out<u32> winners, Out<A> parts, Out<u32> part_winners) {
    const bool whole = task.slot == no_id;
    const u64 to = u64(whole ? task.row : task.slot) * p.message.width + column;
    if (p.reducer != Reducer::sum) (whole ? winners : part_winners)[to] = winner;
    if (whole) {
      out[to] = narrow<T>(value / divisor_of<A>(p.divisor, task.end - task.begin));
    } else {
      parts[to] = value;
    }
  }

  static TW_FN void item(u64 i, Params p, In<Task> tasks, In<u32> indices, In<u32> edges, In<T> lhs,
                         In<T> rhs, In<u32> mask, Out<T> out, Out<u32> winners, Out<A> parts,
                         Out<u32> part_winners) {
    const Message m = p.message;
    const Task task = tasks[i / m.width];
    if (task.row == no_id) return;
    const u32 column = u32(i % m.width);
    const u32 left = column_in(m.lhs, column);
    const u32 right = column_in(m.rhs, column);
    A total = 0;
    u32 best = no_id;
    for (u32 done = task.begin; done < task.end; done += batch) {
      A values[batch];
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        const u32 at = min_of(done + k, task.end - 1);
        const u64 from = indices[at];
        const bool counts = p.masked == 0 || mask[from * m.width + column] == edges[at];
        values[k] = counts ? widen(lhs[from * m.lhs.width + left]) : A(0);
      }
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        if (done + k >= task.end) continue;
        A value = values[k];
        if (m.op != Binary::copy) {
          value = apply(m.op, value, widen(rhs[u64(edges[done + k]) * m.rhs.width + right]));
        }
        if (p.reducer == Reducer::sum) {
          total += value;
        } else if (best == no_id || beats(p.reducer, value, total)) {
          total = value;
          best = done + k;
        }
      }
    }
    const u32 winner = best == no_id ? u32(no_id) : edges[best];
    store(p, task, column, total, winner, out, winners, parts, part_winners);
  }
};

}  // namespace graph
}  // namespace tanglewood
