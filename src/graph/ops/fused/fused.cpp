#include "graph/ops/fused/fused.h"

#include <algorithm>
#include <bit>
#include <string>
#include <tuple>

#include "graph/ops/costs.h"
#include "graph/ops/fused/fused.cpu.h"
#include "graph/ops/plan/subwarp.h"
#include "graph/ops/spmm/merge.h"

namespace tanglewood::graph {
namespace {

Storage storage_of(const Queue& queue, Scalar type) {
  if (type == Scalar::boolean) return Storage::boolean;
  if (type == Scalar::int32) return Storage::edge_id;
  expect_floating(queue, type);
  static_assert(u8(Storage::bfloat16) == u8(Scalar::bfloat16) &&
                u8(Storage::float32) == u8(Scalar::float32));
  return Storage(type);
}

Scalar arithmetic_of(const FusedMessage& message, const Features& out) {
  const auto is_double = [](const Features& x) { return x.type == Scalar::float64; };
  return is_double(out) || std::ranges::any_of(message.operands, is_double) ? Scalar::float64
                                                                            : Scalar::float32;
}

void expect_operand(const Relation& relation, const FusedOperand& operand, Rows rows, u32 width) {
  if (rows != Rows::all) {
    expect_rows(operand, relation, Target(rows), "an operand");
  } else if (operand.rows != 1) {
    fail<GraphError>("a constant operand must have one row, not ", operand.rows);
  }
  const u64 span = u64{operand.width} * operand.repeat;
  if (span == 0 || width % span != 0) {
    fail<GraphError>("rows of ", operand.width, " values, each taken ", operand.repeat,
                     " times, do not broadcast to messages of ", width);
  }
}

Access access_of(const FusedOperand& operand, u32 width, u32 head_width) {
  if (operand.width == 1) return Access::one_value;
  if (head_width % columns_per_lane != 0) return Access::scattered;
  if (operand.width == width) return Access::aligned;
  return operand.repeat % columns_per_lane == 0 ? Access::one_value : Access::scattered;
}

template <class A>
Program<A> program_of(const Queue& queue, const Relation& relation, const FusedMessage& message,
                      u32 head_width) {
  const Expression& expression = message.expression;
  if (message.operands.size() != expression.operands()) {
    fail<GraphError>("the expression has ", expression.operands(), " operands, not ",
                     message.operands.size());
  }
  Program<A> program{};
  program.outputs = expression.outputs();
  std::ranges::transform(expression.numbers(), program.numbers, [](double x) { return A(x); });
  for (Instruction step : expression.instructions()) {
    if (step.op == Opcode::load) {
      const FusedOperand& operand = message.operands[step.a];
      expect_operand(relation, operand, Rows(step.c), message.width);
      program.shapes[step.a] = {operand.width, operand.repeat};
      step.b = u8(storage_of(queue, operand.type));
      step.c += 4 * u8(access_of(operand, message.width, head_width));
    }
    program.instructions[program.length++] = step;
  }
  return program;
}

/// The macros that program.kernel.h reads.
template <class A>
std::string macros_of(const Program<A>& program, u32 operands, u32 storage, bool mode) {
  std::string text = "#define TW_PROGRAM(X)";
  for (u32 i = 0; i < program.length; ++i) {
    const Instruction step = program.instructions[i];
    text += " X(" + std::to_string(i);
    for (const u8 field : {u8(step.op), step.a, step.b, step.c})
      text += ',' + std::to_string(field);
    text += ')';
  }
  // Each edge in flight holds a vector of each operand in registers.
  const u64 bytes = u64{operands} * columns_per_lane * sizeof(A);
  const u32 batch = bytes <= 160 ? 2 : 1;
  // Measured on an H200. A long program would spill its values at the higher occupancy.
  const u32 resident_groups = bytes <= 96 && program.length <= 40 ? 8 : 5;
  return concat(text, "\n#define TW_PROGRAM_LENGTH ", program.length,
                "\n#define TW_PROGRAM_OUTPUTS ", program.outputs, "\n#define TW_PROGRAM_BATCH ",
                batch, "\n#define TW_PROGRAM_RESIDENT_GROUPS ", resident_groups,
                "\n#define TW_PROGRAM_STORAGE ", storage, "\n#define TW_PROGRAM_MODE ", int(mode),
                "\n");
}

u32 lanes_for(u32 width) {
  return std::min<u32>(std::bit_ceil(divide_up<u32>(width, columns_per_lane)), warp_size);
}

/// Summed heads lie side by side in a subwarp, which loops over one that is wider than it is.
SubwarpGrid grid_of(const Plan& plan, u32 head_width, u32 summed_heads = 0) {
  const u32 head_lanes = lanes_for(head_width);
  const u32 heads = std::max(summed_heads, 1U);
  const u32 lanes = head_lanes * std::min<u32>(std::bit_ceil(heads), warp_size / head_lanes);
  const auto tasks = u32(plan.tasks.size());
  return {.tasks = tasks,
          .groups_per_tile = divide_up<u32>(tasks, subwarp_kernel_group_size / lanes),
          .lane_bits = u32(std::countr_zero(lanes)),
          .heads = divide_up(heads, lanes / head_lanes),
          .head_width = head_width,
          .tiles_per_head = summed_heads != 0 ? 1 : divide_up(head_width, lanes * columns_per_lane),
          .pitch = head_width};
}

template <class K, class... Results>
void launch_fused(Queue& queue, const Relation& relation, const FusedMessage& message,
                  const typename K::Params& params, bool mode, const Results&... results) {
  const Adjacency& rows = relation.adjacency(queue, End::dst);
  const Plan& plan = plan_of(queue, relation, End::dst);
  std::array<Span<const u8>, max_operands> buffers{};
  Cost cost{.operations = 4.0 * params.program.length * relation.num_edges() * message.width};
  for (std::size_t i = 0; i < message.operands.size(); ++i) {
    const FusedOperand& operand = message.operands[i];
    buffers[i] = operand.span<const u8>();
    cost.bytes += cost_of_gathering(relation, operand.type, operand.width).bytes;
  }
  const std::string macros =
      queue.capabilities().compiles_at_run_time
          ? macros_of(params.program, message.expression.operands(), params.storage, mode)
          : "";
  std::apply(
      [&](const auto&... operands) {
        launch_specialised<K>(queue, macros, cost, groups_of(params.grid), params, plan.tasks,
                              rows.neighbors, rows.edges, operands..., results...);
      },
      buffers);
}

}  // namespace

void fused_sddmm(Queue& queue, const Relation& relation, const FusedMessage& message,
                 const Features& out) {
  expect_rows(out, relation, Target::edge, "messages");
  if (out.empty()) return;
  if (message.expression.outputs() != 1 || message.width < out.width ||
      message.width % out.width != 0 || out.type == Scalar::int32) {
    fail<GraphError>("the expression and the results of a fused SDDMM do not fit together");
  }
  const bool sums = out.width != message.width;
  const u32 summed_heads = sums ? out.width : 0;
  const u32 head_width = sums ? message.width / out.width : message.width;
  with_wide(queue, arithmetic_of(message, out), [&]<class A>(A) {
    launch_fused<FusedSddmm<A>>(
        queue, relation, message,
        {program_of<A>(queue, relation, message, head_width),
         grid_of(plan_of(queue, relation, End::dst), head_width, summed_heads),
         u32(storage_of(queue, out.type)), summed_heads, lanes_for(head_width)},
        sums, out.span<u8>());
  });
}

void fused_spmm(Queue& queue, const Relation& relation, const FusedMessage& message,
                Reducer reducer, Divisor divisor, const Features& out, Span<u32> arg_edges) {
  expect_rows(out, relation, Target::dst, "results");
  const bool selects = reducer != Reducer::sum;
  const u64 outputs = message.expression.outputs();
  if (out.width != outputs * message.width || arg_edges.size() != (selects ? out.size() : 0) ||
      (selects && outputs != 1) || wide_type(out.type) != arithmetic_of(message, out)) {
    fail<GraphError>("the expression and the results of a fused SpMM do not fit together");
  }
  if (out.empty()) return;
  const Plan& plan = plan_of(queue, relation, End::dst);
  with_element(queue, out.type, [&]<class T>(T) {
    using A = Wide<T>;
    const Partials<T> partials(queue, plan, out.width, reducer);
    launch_fused<FusedSpmm<A>>(
        queue, relation, message,
        {program_of<A>(queue, relation, message, message.width), grid_of(plan, message.width),
         u32(storage_of(queue, out.type)), reducer, divisor},
        selects, out.span<u8>(), arg_edges, partials.values, partials.arg_edges);
    partials.merge(queue, relation.adjacency(queue, End::dst), out.span<T>(), divisor, {},
                   arg_edges);
  });
}

}  // namespace tanglewood::graph
