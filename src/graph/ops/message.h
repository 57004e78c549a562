// The operands of generalised SpMM and SDDMM.
#pragma once

#include "graph/ops/features.h"
#include "graph/ops/message.kernel.h"

namespace tanglewood::graph {

/// Broadcasting: each column is used for `repeat` adjacent columns of the message, cyclically.
struct Operand {
  Features features{};
  Target target = Target::edge;
  u32 repeat = 1;
};

/// Checks the operands against the relation and the type and width of `out`.
Message message_of(const Relation& relation, Binary op, const Operand& lhs, const Operand& rhs,
                   const Features& out);

}  // namespace tanglewood::graph
