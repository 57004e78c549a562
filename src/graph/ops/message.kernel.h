// The binary op and the broadcasting that define a message, for generalised SpMM and SDDMM.
#pragma once

#include "graph/ops/element.kernel.h"

namespace tanglewood {
namespace graph {

enum class Binary : u32 { copy, add, sub, mul, div };

/// An operand has `width` columns, each used for `repeat` adjacent columns of the message,
/// cyclically.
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

}  // namespace graph
}  // namespace tanglewood
