#include "graph/ops/fused/expression.h"

namespace tanglewood::graph {
namespace {

u8 next_of(std::size_t used, u32 limit, const char* what) {
  if (used >= limit) fail<GraphError>("a fused expression has at most ", limit, " ", what);
  return u8(used);
}

}  // namespace

u32 Expression::load(Rows rows) {
  const u32 index =
      append({Opcode::load, next_of(operands_, max_operands, "operands"), 0, u8(rows)});
  ++operands_;
  return index;
}

u32 Expression::number(double value) {
  const u32 index =
      append({Opcode::number, next_of(numbers_.size(), max_numbers, "numbers"), 0, 0});
  numbers_.push_back(value);
  return index;
}

u32 Expression::apply(Opcode op, u32 a, u32 b, u32 c) {
  if (op >= Opcode::load) fail<GraphError>("opcode ", u32(op), " is no operation on values");
  return append({op, earlier(a), earlier(b), earlier(c)});
}

u32 Expression::output(u32 value) {
  const u32 index =
      append({Opcode::output, earlier(value), next_of(outputs_, max_outputs, "outputs"), 0});
  ++outputs_;
  return index;
}

u32 Expression::append(Instruction instruction) {
  const u32 index = next_of(instructions_.size(), max_instructions, "instructions");
  instructions_.push_back(instruction);
  return index;
}

u8 Expression::earlier(u32 value) const {
  if (value >= instructions_.size() || instructions_[value].op == Opcode::output) {
    fail<GraphError>("a fused expression has no value ", value, " yet");
  }
  return u8(value);
}

}  // namespace tanglewood::graph
