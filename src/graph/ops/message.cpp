#include "graph/ops/message.h"

namespace tanglewood::graph {
namespace {

Broadcast broadcast_of(const Relation& relation, const Operand& operand, const Features& out) {
  const Features& given = operand.features;
  expect_rows(given, relation, operand.target, "features");
  expect_shape(given, out.type, given.rows, given.width, "both operands");
  const u64 pattern = u64{given.width} * operand.repeat;
  if (out.width != 0 && (pattern == 0 || out.width % pattern != 0)) {
    fail<GraphError>("rows of ", given.width, " values do not broadcast to ", out.width);
  }
  return {given.width, operand.repeat};
}

}  // namespace

Message message_of(const Relation& relation, Binary op, const Operand& lhs, const Operand& rhs,
                   const Features& out) {
  const Broadcast left = broadcast_of(relation, lhs, out);
  return {op, out.width, left, op == Binary::copy ? left : broadcast_of(relation, rhs, out)};
}

}  // namespace tanglewood::graph
