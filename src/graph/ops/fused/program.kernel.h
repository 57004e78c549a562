// Evaluates an expression for four columns of one edge.
//
// The built-in variants interpret the instructions in their parameters. A backend that compiles at
// run time gets the same instructions as the macro TW_PROGRAM, so the compiler drops every branch
// on them and keeps the values in registers. Sizes and numbers stay parameters.
#pragma once

#include "graph/ops/element.kernel.h"
#include "graph/ops/fused/opcode.kernel.h"

namespace tanglewood {
namespace graph {

enum : u32 {
  max_instructions = 96,
  max_operands = 16,
  max_numbers = 32,
  max_outputs = 4,
  columns_per_lane = 4,
};

/// What an operand has a row for. A constant has one row for `all`.
enum class Rows : u8 { src, dst, edge, all };

/// An `edge_id` reads as 1 on the edge that it names, and as 0 on the others.
enum class Storage : u8 { float16, bfloat16, float32, float64, boolean, edge_id };

/// Where a lane's columns lie in an operand's row.
enum class Access : u8 { aligned, one_value, scattered };

/// Instruction i computes value i from the values `a`, `b` and `c`. But `number` gives number `a`,
/// `output` makes value `a` output `b`, and `load` reads operand `a`, whose storage is `b` and
/// whose rows and access are `c % 4` and `c / 4`.
struct Instruction {
  Opcode op;
  u8 a;
  u8 b;
  u8 c;
};

/// Column k of a message takes column `k / repeat % width` of the operand.
struct OperandShape {
  u32 width;
  u32 repeat;
};

template <class A>
struct Program {
  A numbers[max_numbers];
  OperandShape shapes[max_operands];
  Instruction instructions[max_instructions];
  u32 length;
  u32 outputs;
};

struct OperandBuffers {
  In<u8> at[max_operands];
};

/// An edge, and a lane's columns: from `column` on, and below `end`.
struct Place {
  u32 src;
  u32 dst;
  u32 edge;
  u32 column;
  u32 end;
};

template <class A>
struct LaneValues {
  A at[columns_per_lane];
};

#ifdef TW_PROGRAM
enum : u32 {
  program_capacity = TW_PROGRAM_LENGTH,
  output_capacity = TW_PROGRAM_OUTPUTS,
  fused_batch = TW_PROGRAM_BATCH,
  fused_resident_groups = TW_PROGRAM_RESIDENT_GROUPS,
};
TW_FN u32 fixed_storage(u32 /*given*/) { return TW_PROGRAM_STORAGE; }
TW_FN bool fixed_mode(bool /*given*/) { return TW_PROGRAM_MODE != 0; }
#else
enum : u32 {
  program_capacity = max_instructions,
  output_capacity = max_outputs,
  fused_batch = 1,
  fused_resident_groups = 5,
};
/// The result's storage, and whether an SDDMM sums heads or an SpMM selects an edge.
TW_FN u32 fixed_storage(u32 given) { return given; }
TW_FN bool fixed_mode(bool given) { return given; }
#endif

template <class A>
struct Outputs {
  LaneValues<A> at[output_capacity];
};

template <class A, class T>
TW_FN A decode(T stored, u32 /*edge*/) {
  return A(widen(stored));
}

template <class A>
TW_FN A decode(u32 stored, u32 edge) {
  return stored == edge ? A(1) : A(0);
}

/// Columns past the end repeat the last.
template <class A, class T>
TW_FN LaneValues<A> load_lane(In<u8> buffer, u32 row, OperandShape shape, Access access,
                              Place place) {
  In<T> from = In<T>(buffer) + u64(row) * shape.width;
  LaneValues<A> values;
  if (access == Access::aligned) {
    // Buffers start on a boundary of 16 bytes, so doubles move in pairs.
    enum : u32 { size = sizeof(T) == 8 ? 2 : 4 };
    TW_UNROLL
    for (u32 first = 0; first < columns_per_lane; first += size) {
      const Pack<T, size> stored = *In<Pack<T, size>>(from + place.column + first);
      TW_UNROLL
      for (u32 k = 0; k < size; ++k) values.at[first + k] = decode<A>(stored.at[k], place.edge);
    }
    return values;
  }
  TW_UNROLL
  for (u32 k = 0; k < columns_per_lane; ++k) {
    const u32 column = min_of(place.column + (access == Access::one_value ? 0 : k), place.end - 1);
    const T stored = from[column / shape.repeat % shape.width];
    values.at[k] = decode<A>(stored, place.edge);
  }
  return values;
}

TW_FN u32 row_of(Rows rows, Place place) {
  if (rows == Rows::src) return place.src;
  return rows == Rows::dst ? place.dst : rows == Rows::edge ? place.edge : 0;
}

template <class A>
TW_FN LaneValues<A> load_operand(Storage storage, In<u8> buffer, u32 row, OperandShape shape,
                                 Access access, Place place) {
  switch (storage) {
    case Storage::float16:
      return load_lane<A, Float16>(buffer, row, shape, access, place);
    case Storage::bfloat16:
      return load_lane<A, BFloat16>(buffer, row, shape, access, place);
    case Storage::float32:
      return load_lane<A, f32>(buffer, row, shape, access, place);
    case Storage::float64:
      return load_lane<A, A>(buffer, row, shape, access, place);
    case Storage::boolean:
      return load_lane<A, u8>(buffer, row, shape, access, place);
    default:
      return load_lane<A, u32>(buffer, row, shape, access, place);
  }
}

template <class A>
TW_FN void execute(u32 index, Opcode op, u32 a, u32 b, u32 c, const TW_THREAD Program<A>& program,
                   const TW_THREAD OperandBuffers& operands, Place place,
                   TW_THREAD LaneValues<A>* values, TW_THREAD Outputs<A>& outputs) {
  if (op == Opcode::load) {
    values[index] = load_operand<A>(Storage(b), operands.at[a], row_of(Rows(c % 4), place),
                                    program.shapes[a], Access(c / 4), place);
  } else if (op == Opcode::output) {
    outputs.at[b] = values[a];
  } else {
    TW_UNROLL
    for (u32 k = 0; k < columns_per_lane; ++k) {
      values[index].at[k] =
          op == Opcode::number
              ? program.numbers[a]
              : compute<DeviceMath>(op, values[a].at[k], values[b].at[k], values[c].at[k]);
    }
  }
}

/// For a batch of edges. All loads come first, so that they are in flight together.
template <class A>
TW_FN void evaluate(const TW_THREAD Program<A>& program, const TW_THREAD OperandBuffers& operands,
                    const TW_THREAD Place* places, TW_THREAD Outputs<A>* outputs) {
  LaneValues<A> values[fused_batch][program_capacity];
#ifdef TW_PROGRAM
#define TW_STEP(i, op, a, b, c)                                                           \
  if ((Opcode(op) == Opcode::load) == loads) {                                            \
    execute(i, Opcode(op), a, b, c, program, operands, places[k], values[k], outputs[k]); \
  }
  TW_UNROLL
  for (u32 k = 0; k < fused_batch; ++k) {
    const bool loads = true;
    TW_PROGRAM(TW_STEP)
  }
  TW_UNROLL
  for (u32 k = 0; k < fused_batch; ++k) {
    const bool loads = false;
    TW_PROGRAM(TW_STEP)
  }
#else
  for (u32 i = 0; i < program.length; ++i) {
    const Instruction step = program.instructions[i];
    execute(i, step.op, step.a, step.b, step.c, program, operands, places[0], values[0],
            outputs[0]);
  }
#endif
}

}  // namespace graph
}  // namespace tanglewood
