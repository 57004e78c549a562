#include "graph/ops/spmm/spmm_sum.h"

#include <array>
#include <bit>
#include <vector>

#include "graph/ops/attention/attention.h"
#include "graph/ops/costs.h"
#include "graph/ops/plan/subwarp.h"
#include "graph/ops/spmm/merge.h"
#include "graph/ops/spmm/spmm_sum.cpu.h"
#include "graph/ops/spmm/spmm_sum.kernel.h"

namespace tanglewood::graph {

template <class T, class A = Wide<T>>
static void run_on_cpu(CpuLaunch<SumRows<T, true>> launch, const Task* tasks, const u32* indices,
                       const u32* edges, const u32* gathered_offsets, const T* x, const T* weights,
                       const Wide<T>* scores, const Normaliser<Wide<T>>* normalisers,
                       const u64* seed, const T* bias, T* out, Wide<T>* parts) {
  const auto p = launch.params;
  const Teams teams = p.teams;
  const u64 width = u64{teams.heads} * teams.head_width;
  const bool weighted = p.weighting != Weighting::none || p.gathered_divisor != Divisor::one;
  const bool plain = p.finish.divisor == Divisor::one && p.finish.has_bias == 0;
  for_runs(launch.thread_pool, tasks, teams.tasks, width, [&](std::span<const Task> run) {
    std::array<A, longest_task> factors;
    std::vector<A> scratch(width);
    const auto sum = [&](auto simd, const Task& task, const u32* ids) {
      const u32 length = task.end - task.begin;
      A* sums = task.slot != no_id ? parts + task.slot * width : scratch.data();
      if constexpr (std::is_same_v<T, A>) {
        if (plain && task.slot == no_id) sums = out + task.row * width;
      }
      for (u32 head = 0; head < teams.heads; ++head) {
        const Gathered<T> rows{x + head * teams.pitch, u64{teams.heads} * teams.pitch,
                               teams.head_width, ids, length};
        if (!weighted) {
          sum_gathered(simd, rows, Unweighted{}, sums + head * teams.head_width);
          continue;
        }
        for (u32 at = task.begin; at < task.end; ++at) {
          factors[at - task.begin] =
              SumRows<T, true>::weight_of(p, task.row, at, indices[at], head, edges,
                                          gathered_offsets, weights, scores, normalisers, seed);
        }
        sum_gathered<T>(rows, factors.data(), sums + head * teams.head_width);
      }
      if (sums != scratch.data()) return;
      finish_row<T>(scratch, p.finish, length, bias, out + task.row * width);
    };
    with_simd([&](auto simd) {
      for_tasks(run, indices, [&](const Task& task, const u32* ids) { sum(simd, task, ids); });
    });
  });
}

/// Whole pieces mean nothing to the CPU, so one large loop serves both variants.
template <class T, class... Items>
static void run_on_cpu(CpuLaunch<SumRows<T, false>> launch, Items*... buffers) {
  using K = SumRows<T, true>;
  const auto params = std::bit_cast<typename K::Params>(launch.params);
  run_on_cpu(CpuLaunch<K>{params, launch.groups, launch.thread_pool}, buffers...);
}

void spmm_sum(Queue& queue, const Relation& relation, const Features& x, const SumOptions& options,
              const Features& out) {
  const auto& [target, weights, attention, src_divisor, dst_divisor, bias] = options;
  expect_floating(queue, x.type);
  expect_rows(x, relation, target, "features");
  expect_shape(out, x.type, relation.num_nodes(End::dst), x.width, "the sums");
  if (weights.width != 0) {
    expect_rows(weights, relation, Target::edge, "weights");
    expect_shape(weights, x.type, weights.rows, weights.width, "the weights");
  }
  if (!bias.empty()) expect_shape(bias, x.type, 1, x.width, "the bias");
  if (attention) expect_attention(*attention, relation, x.type);
  const bool by_edge = target == Target::edge;
  if (target == Target::dst || (by_edge && (attention || src_divisor != Divisor::one))) {
    fail<GraphError>("these options need features of the sources");
  }
  if (out.empty()) return;

  const u32 heads = attention ? attention->src_scores.width : std::max(weights.width, 1U);
  const Source source =
      by_edge ? in_place(x, heads) : staged(queue, relation, x, heads, src_divisor);
  const Adjacency& rows = relation.adjacency(queue, End::dst);
  const Plan& plan = plan_of(queue, relation, End::dst);
  Span<const u32> src_offsets;
  if (source.divisor != Divisor::one) src_offsets = relation.adjacency(queue, End::src).offsets;
  const Weighting weighting = attention            ? Weighting::attention
                              : weights.width != 0 ? Weighting::given
                                                   : Weighting::none;
  const Teams teams = teams_for(queue, plan, source,
                                weighting != Weighting::none || source.divisor != Divisor::one);
  const Attention how = attention ? *attention : Attention{};
  with_layout(queue, source, [&]<class T>(T, auto whole) {
    using A = Wide<T>;
    const Parts<T> parts(queue, plan, x.width);
    const Finish finish{options.dst_divisor, !options.bias.empty()};
    launch<SumRows<T, whole>>(
        queue, cost_of_gathering(relation, x.type, x.width), groups_of(teams),
        {teams, weighting, source.divisor, finish, A(how.slope), dropout_of<A>(how.dropout)},
        plan.tasks, by_edge ? rows.edges : rows.neighbors, rows.edges, src_offsets,
        source.values.span<const T>(), options.weights.span<const T>(),
        how.src_scores.span<const A>(), how.normalisers.span<const Normaliser<A>>(), how.seed,
        options.bias.span<const T>(), out.span<T>(), parts.values);
    parts.merge(queue, rows, out.span<T>(), finish.divisor, options.bias.span<const T>());
  });
}

}  // namespace tanglewood::graph
