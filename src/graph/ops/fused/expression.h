// An elementwise expression over the rows at an edge and at its ends.
#pragma once

#include <vector>

#include "graph/ops/features.h"
#include "graph/ops/fused/program.kernel.h"

namespace tanglewood::graph {

/// Each method appends one value and returns its index, or throws if the kernels have no room.
class Expression {
 public:
  /// The next operand.
  u32 load(Rows rows);
  u32 number(double value);
  /// An operation of fewer than three arguments is given its last again.
  u32 apply(Opcode op, u32 a, u32 b, u32 c);
  u32 output(u32 value);

  [[nodiscard]] const std::vector<Instruction>& instructions() const { return instructions_; }
  [[nodiscard]] const std::vector<double>& numbers() const { return numbers_; }
  [[nodiscard]] u32 operands() const { return operands_; }
  [[nodiscard]] u32 outputs() const { return outputs_; }

 private:
  u32 append(Instruction instruction);
  [[nodiscard]] u8 earlier(u32 value) const;

  std::vector<Instruction> instructions_;
  std::vector<double> numbers_;
  u32 operands_ = 0;
  u32 outputs_ = 0;
};

/// Floating-point or boolean rows, or int32 edge ids. Column k of a message takes column
/// `k / repeat % width`.
struct FusedOperand : Features {
  u32 repeat = 1;
};

}  // namespace tanglewood::graph
