// Interprets an expression on the CPU, an instruction at a time over a block of a task's edges.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "graph/ops/fused/math.cpu.h"
#include "graph/ops/fused/program.kernel.h"
#include "graph/ops/gather.cpu.h"

namespace tanglewood::graph {

/// Calls `body(T{})` with the type of a stored item.
template <class A, class Body>
void with_storage(Storage storage, const Body& body) {
  switch (storage) {
    case Storage::float16:
      return body(Float16{});
    case Storage::bfloat16:
      return body(BFloat16{});
    case Storage::float32:
      return body(f32{});
    case Storage::float64:
      return body(A{});
    case Storage::boolean:
      return body(u8{});
    case Storage::edge_id:
      return body(u32{});
  }
}

template <class A>
class Interpreter {
 public:
  Interpreter(const Program<A>& program, const OperandBuffers& operands, u32 width)
      : program_(program),
        operands_(operands),
        width_(width),
        block_edges_(std::max(1U, block_values / width)),
        stride_(divide_up<u64>(u64{block_edges_} * width, vector_values) * vector_values),
        memory_(program.length * stride_ + vector_values) {
    void* start = memory_.data();
    std::size_t space = memory_.size() * sizeof(A);
    values_ = static_cast<A*>(std::align(cpu_line_bytes, sizeof(A), start, space));
    std::array<Scope, max_instructions> scopes{};
    for (u32 i = 0; i < program.length; ++i) {
      const Instruction step = program.instructions[i];
      if (step.op == Opcode::output) {
        outputs_[step.b] = value(step.a);
        continue;
      }
      if (step.op == Opcode::load) {
        scopes[i] = scope_of(Rows(step.c % 4), Storage(step.b));
      } else if (step.op != Opcode::number) {
        scopes[i] = std::max({scopes[step.a], scopes[step.b], scopes[step.c]});
      }
      steps_[std::size_t(scopes[i])].push_back(i);
    }
  }

  /// Calls `body(edge, offset)` for each of a task's edges in turn. The edge's values start at that
  /// offset of each `output`. The ids come from `for_each_task`.
  template <class Body>
  void for_each_edge(Task task, const u32* sources, const u32* edges, const Body& body) {
    const u32 length = task.end - task.begin;
    stale_ = std::min(stale_, Scope::row);
    for (u32 done = 0; done < length; done += block_edges_) {
      const Block block{sources + done, edges + done, task.row,
                        std::min(block_edges_, length - done)};
      // One loop serves all scopes, since each copy of it would inline every operation.
      for (auto scope = u32(std::exchange(stale_, Scope::edge)); scope < steps_.size(); ++scope) {
        // What later blocks reuse fills a whole one.
        const u32 count = Scope(scope) == Scope::launch ? block_edges_ : block.count;
        for (const u32 index : steps_[scope]) execute(index, block, count);
      }
      for (u32 i = 0; i < block.count; ++i) body(block.edges[i], u64{i} * width_);
    }
  }

  [[nodiscard]] const A* output(u32 index) const { return outputs_[index]; }

 private:
  // The values of a typical expression then fit in the first cache.
  static constexpr u32 block_values = 384;
  static constexpr u32 vector_values = 16;
  static constexpr u32 prefetch_edges = 6;

  /// How long a value stays the same.
  enum class Scope : u8 { launch, row, edge };

  struct Block {
    const u32* sources;
    const u32* edges;
    u32 row;
    u32 count;
  };

  static Scope scope_of(Rows rows, Storage storage) {
    if (rows == Rows::src || rows == Rows::edge || storage == Storage::edge_id) return Scope::edge;
    return rows == Rows::dst ? Scope::row : Scope::launch;
  }

  [[nodiscard]] A* value(u32 index) const { return values_ + index * stride_; }

  void execute(u32 index, const Block& block, u32 count) {
    const Instruction step = program_.instructions[index];
    if (step.op == Opcode::load) {
      return with_storage<A>(Storage(step.b),
                             [&]<class T>(T) { load<T>(step, block, count, value(index)); });
    }
    const u64 vectors = divide_up<u64>(u64{count} * width_, vector_values);
    if (step.op == Opcode::number) {
      std::fill_n(value(index), vectors * vector_values, program_.numbers[step.a]);
      return;
    }
    [&]<u8... Ops>(std::integer_sequence<u8, Ops...>) {
      static_cast<void>((
          (step.op == Opcode(Ops) && (compute_all<Opcode(Ops)>(vectors, value(index), value(step.a),
                                                               value(step.b), value(step.c)),
                                      true)) ||
          ...));
    }(std::make_integer_sequence<u8, u8(Opcode::load)>{});
  }

  template <Opcode Op>
  static void compute_all(u64 vectors, A* __restrict to, const A* __restrict a,
                          const A* __restrict b, const A* __restrict c) {
#pragma GCC unroll 2
    for (u64 k = 0; k < vectors * vector_values; ++k) {
      to[k] = compute<VectorMath>(Op, a[k], b[k], c[k]);
    }
  }

  template <class T>
  void load(Instruction step, const Block& block, u32 count, A* to) const {
    const auto* items = reinterpret_cast<const T*>(operands_.at[step.a]);
    const OperandShape shape = program_.shapes[step.a];
    const auto rows = Rows(step.c % 4);
    const u32* ids = rows == Rows::src ? block.sources : rows == Rows::edge ? block.edges : nullptr;
    const u32 same_row = rows == Rows::dst ? block.row : 0;
    for (u32 i = 0; i < count; ++i, to += width_) {
      if (ids != nullptr) {
        const T* later = items + u64{ids[i + prefetch_edges]} * shape.width;
        for (u32 k = 0; k < shape.width; k += cpu_line_bytes / sizeof(T)) {
          __builtin_prefetch(later + k);
        }
      }
      const u32 edge = std::is_same_v<T, u32> ? block.edges[i] : 0;
      broadcast(items + u64{ids != nullptr ? ids[i] : same_row} * shape.width, shape, edge, to);
    }
  }

  template <class T>
  void broadcast(const T* __restrict row, OperandShape shape, u32 edge, A* __restrict to) const {
    const u64 width = shape.width;
    for (u64 first = 0; first < width_; first += width * shape.repeat) {
      if (shape.repeat == 1) {
        for (u64 k = 0; k < width; ++k) to[first + k] = decode<A>(row[k], edge);
        continue;
      }
      for (u64 k = 0; k < width; ++k) {
        std::fill_n(to + first + k * shape.repeat, shape.repeat, decode<A>(row[k], edge));
      }
    }
  }

  const Program<A>& program_;
  OperandBuffers operands_;
  u32 width_;
  u32 block_edges_;
  u64 stride_;
  std::vector<A> memory_;
  A* values_;
  std::array<std::vector<u32>, 3> steps_;  // by scope
  std::array<const A*, max_outputs> outputs_{};
  Scope stale_ = Scope::launch;  // the longest scope whose values are yet to be computed
};

}  // namespace tanglewood::graph
