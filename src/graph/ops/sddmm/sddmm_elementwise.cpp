#include "graph/ops/sddmm/sddmm_elementwise.h"

#include "graph/ops/sddmm/sddmm_elementwise.cpu.h"

namespace tanglewood::graph {
namespace {

Span<const u32> ids_of(const Relation& relation, Target target) {
  if (target == Target::edge) return {};
  return relation.ids(target == Target::src ? End::src : End::dst);
}

}  // namespace

void sddmm_elementwise(Queue& queue, const Relation& relation, Binary op, const Operand& lhs,
                       const Operand& rhs, const Features& out) {
  const Message message = message_of(relation, op, lhs, rhs, out);
  expect_rows(out, relation, Target::edge, "messages");
  const auto lhs_ids = ids_of(relation, lhs.target);
  const auto rhs_ids = ids_of(relation, op == Binary::copy ? Target::edge : rhs.target);
  with_element(queue, out.type, [&]<class T>(T) {
    constexpr u32 vector_size = 16 / sizeof(T);
    const bool vectorised = out.width % vector_size == 0 && message.lhs.width == out.width &&
                            message.rhs.width == out.width;
    const u32 items = vectorised ? out.width / vector_size : out.width;
    launch<SddmmElementwise<T>>(
        queue, {out.rows * items, message, items, vectorised, !lhs_ids.empty(), !rhs_ids.empty()},
        lhs_ids, rhs_ids, lhs.features.span<const T>(), rhs.features.span<const T>(),
        out.span<T>());
  });
}

}  // namespace tanglewood::graph
