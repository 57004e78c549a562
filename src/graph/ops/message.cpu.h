#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "graph/ops/message.kernel.h"

namespace tanglewood::graph {

/// Computes one message at a time on the CPU, with loops over its columns that vectorise.
template <class T, class A = Wide<T>>
class MessageBuilder {
 public:
  explicit MessageBuilder(Message form) : form_(form), left_(form.width), right_(form.width) {}

  const A* operator()(const T* lhs, u64 left_row, const T* rhs, u64 right_row) {
    const A* a = broadcast(form_.lhs, lhs + left_row * form_.lhs.width, left_);
    if (form_.op == Binary::copy) return a;
    const A* b = broadcast(form_.rhs, rhs + right_row * form_.rhs.width, right_);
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
  static const A* broadcast(Broadcast operand, const T* row, std::vector<A>& out) {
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

}  // namespace tanglewood::graph
