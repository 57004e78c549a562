#include "graph/ops/messages.h"

#include <vector>

#include "graph/ops/costs.h"
#include "graph/ops/rows.cpu.h"
#include "graph/ops/spmm/merge.h"

namespace tanglewood::graph {
namespace {

/// Makes one message at a time on the CPU, with loops over its columns that vectorise.
template <class T, class A = Wide<T>>
class Messenger {
 public:
  explicit Messenger(Message form) : form_(form), left_(form.width), right_(form.width) {}

  const A* operator()(const T* lhs, u64 left_row, const T* rhs, u64 right_row) {
    const A* a = spread(form_.lhs, lhs + left_row * form_.lhs.width, left_);
    if (form_.op == Binary::copy) return a;
    const A* b = spread(form_.rhs, rhs + right_row * form_.rhs.width, right_);
    A* out = left_.data();
    const auto each = [&](Binary op) {
      for (u64 k = 0, width = form_.width; k < width; ++k) out[k] = apply(op, a[k], b[k]);
      return out;
    };
    if (form_.op == Binary::add) return each(Binary::add);
    if (form_.op == Binary::sub) return each(Binary::sub);
    return form_.op == Binary::mul ? each(Binary::mul) : each(Binary::div);
  }

 private:
  static const A* spread(Broadcast operand, const T* row, std::vector<A>& out) {
    if (operand.width == out.size()) {
      if constexpr (std::is_same_v<T, A>) return row;
      std::transform(row, row + out.size(), out.begin(), [](T value) { return widen(value); });
      return out.data();
    }
    for (auto to = out.begin(); to != out.end();) {
      for (u32 k = 0; k < operand.width; ++k) to = std::fill_n(to, operand.repeat, widen(row[k]));
    }
    return out.data();
  }

  Message form_;
  std::vector<A> left_;
  std::vector<A> right_;
};

template <Reducer Kind, class A>
void keep_extremes(const A* __restrict values, u32 edge, u64 width, A* __restrict best,
                   u32* __restrict winners) {
  for (u64 k = 0; k < width; ++k) {
    const bool wins = beats(Kind, values[k], best[k]);
    best[k] = wins ? values[k] : best[k];
    winners[k] = wins ? edge : winners[k];
  }
}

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

Message message_of(const Relation& relation, Binary op, const Operand& lhs, const Operand& rhs,
                   const Features& out) {
  const Broadcast left = broadcast_of(relation, lhs, out);
  return {op, out.width, left, op == Binary::copy ? left : broadcast_of(relation, rhs, out)};
}

Span<const u32> ids_of(const Relation& relation, Target target) {
  if (target == Target::edge) return {};
  return relation.ids(target == Target::src ? End::src : End::dst);
}

}  // namespace

template <class T>
static void run_on_cpu(CpuLaunch<MapEdges<T>> launch, const u32* lhs_ids, const u32* rhs_ids,
                       const T* lhs, const T* rhs, T* out) {
  const auto p = launch.params;
  const u64 width = p.message.width;
  launch.thread_pool.ranges(
      p.count / p.items_per_edge, 32768 / (width + 8) + 1, [&](u64 edge, u64 end) {
        Messenger<T> message(p.message);
        for (; edge < end; ++edge) {
          const u64 ahead = std::min(edge + 8, end - 1);
          if (p.lhs_has_ids != 0)
            __builtin_prefetch(lhs + u64{lhs_ids[ahead]} * p.message.lhs.width);
          if (p.rhs_has_ids != 0)
            __builtin_prefetch(rhs + u64{rhs_ids[ahead]} * p.message.rhs.width);
          const auto* values = message(lhs, p.lhs_has_ids != 0 ? lhs_ids[edge] : edge, rhs,
                                       p.rhs_has_ids != 0 ? rhs_ids[edge] : edge);
          for (u64 k = 0; k < width; ++k) out[edge * width + k] = narrow<T>(values[k]);
        }
      });
}

template <class T>
static void run_on_cpu(CpuLaunch<ReduceRows<T>> launch, const Task* tasks, const u32* indices,
                       const u32* edges, const T* lhs, const T* rhs, const u32* mask, T* out,
                       u32* winners, Wide<T>* parts, u32* part_winners) {
  using A = Wide<T>;
  const auto p = launch.params;
  const u64 width = p.message.width;
  for_runs(launch.thread_pool, tasks, p.count / width, width, [&](std::span<const Task> run) {
    Messenger<T> message(p.message);
    std::vector<A> totals(width);
    std::vector<u32> best(width);
    for (const Task& task : run) {
      if (task.row == no_id) continue;
      std::ranges::fill(totals, 0);
      std::ranges::fill(best, task.begin < task.end ? edges[task.begin] : no_id);
      for (u32 at = task.begin; at < task.end; ++at) {
        const u32 edge = edges[at];
        const A* values = message(lhs, indices[at], rhs, edge);
        if (p.masked != 0) {
          const u32* won = mask + indices[at] * width;
          for (u64 k = 0; k < width; ++k) totals[k] += won[k] == edge ? values[k] : 0;
        } else if (p.reducer == Reducer::sum || at == task.begin) {
          for (u64 k = 0; k < width; ++k) totals[k] += values[k];
        } else if (p.reducer == Reducer::max) {
          keep_extremes<Reducer::max>(values, edge, width, totals.data(), best.data());
        } else {
          keep_extremes<Reducer::min>(values, edge, width, totals.data(), best.data());
        }
      }
      for (u32 k = 0; k < width; ++k) {
        ReduceRows<T>::store(p, task, k, totals[k], best[k], out, winners, parts, part_winners);
      }
    }
  });
}

void sddmm_elementwise(Queue& queue, const Relation& relation, Binary op, const Operand& lhs,
                       const Operand& rhs, const Features& out) {
  const Message message = message_of(relation, op, lhs, rhs, out);
  expect_rows(out, relation, Target::edge, "messages");
  const auto lhs_ids = ids_of(relation, lhs.target);
  const auto rhs_ids = ids_of(relation, op == Binary::copy ? Target::edge : rhs.target);
  with_element(queue, out.type, [&]<class T>(T) {
    constexpr u32 piece = 16 / sizeof(T);
    const bool whole =
        out.width % piece == 0 && message.lhs.width == out.width && message.rhs.width == out.width;
    const u32 items = whole ? out.width / piece : out.width;
    launch<MapEdges<T>>(
        queue, {out.rows * items, message, items, whole, !lhs_ids.empty(), !rhs_ids.empty()},
        lhs_ids, rhs_ids, lhs.features.span<const T>(), rhs.features.span<const T>(),
        out.span<T>());
  });
}

void spmm_generic(Queue& queue, const Relation& relation, Binary op, const Operand& lhs,
                  const Operand& rhs, const Reduction& reduction, const Features& out) {
  expect_floating(queue, out.type);
  const Message message = message_of(relation, op, lhs, rhs, out);
  expect_rows(out, relation, Target::dst, "results");
  const bool sums = reduction.reducer == Reducer::sum;
  const bool masked = !reduction.mask.empty();
  if (lhs.target == Target::dst || rhs.target != Target::edge ||
      reduction.winners.size() != (sums ? 0 : out.size()) ||
      (masked &&
       (!sums || op != Binary::copy || reduction.mask.size() != lhs.features.rows * out.width))) {
    fail<GraphError>("the operands, winners and mask of a reduction do not fit together");
  }
  if (out.empty()) return;
  const Adjacency& rows = relation.adjacency(queue, End::dst);
  const Plan& plan = plan_of(queue, relation, End::dst);
  with_element(queue, out.type, [&]<class T>(T) {
    const Parts<T> parts(queue, plan, out.width, reduction.reducer);
    launch<ReduceRows<T>>(
        queue, cost_of_gathering(relation, out.type, out.width),
        {plan.tasks.size() * out.width, message, reduction.reducer, reduction.divisor, masked},
        plan.tasks, lhs.target == Target::edge ? rows.edges : rows.neighbors, rows.edges,
        lhs.features.span<const T>(), rhs.features.span<const T>(), reduction.mask, out.span<T>(),
        reduction.winners, parts.values, parts.winners);
    parts.merge(queue, rows, out.span<T>(), reduction.divisor, {}, reduction.winners);
  });
}

}  // namespace tanglewood::graph
