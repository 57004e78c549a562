// Messages on the CPU, computed a block of columns at a time so that the loops have fixed lengths.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "graph/ops/gather.cpu.h"
#include "graph/ops/message.kernel.h"

namespace tanglewood::graph {

/// `Size` columns of a message, in registers of at most `Bytes` bytes.
template <class T, u32 Size, std::size_t Bytes>
struct BlockValues {
  using Register = SimdVector<T, std::min(Bytes, Size * sizeof(Wide<T>))>;
  static constexpr u32 count = Size / Register::size;

  void combine(Binary op, const BlockValues& other) {
#pragma GCC unroll 8
    for (u32 k = 0; k < count; ++k) at[k] = apply(op, at[k], other.at[k]);
  }

  [[nodiscard]] std::array<Wide<T>, Size> columns() const {
    std::array<Wide<T>, Size> all;
#pragma GCC unroll 8
    for (u32 k = 0; k < count; ++k) Register::store(&all[k * Register::size], at[k]);
    return all;
  }

  typename Register::Type at[count];
};

/// What one operand gives to `Size` adjacent columns of a message.
template <class T, u32 Size>
class OperandBlock {
 public:
  OperandBlock(const T* values, Broadcast form, u32 message_width, u32 first)
      : values_(values), stride_(form.width) {
    for (u32 k = 0; k < Size; ++k) {
      columns_[k] = form.width == message_width ? first + k : column_in(form, first + k);
      adjacent_ &= columns_[k] == columns_[0] + k;
      repeated_ &= columns_[k] == columns_[0];
    }
  }

  template <std::size_t Bytes>
  void load(u64 row, BlockValues<T, Size, Bytes>& out) const {
    using Register = typename BlockValues<T, Size, Bytes>::Register;
    const T* from = values_ + row * stride_;
    if (Size > 1 && repeated_) {
      std::array<Wide<T>, Register::size> copies;
#pragma GCC unroll 1
      for (u32 k = 0; k < Register::size; ++k) copies[k] = widen(from[columns_[0]]);
      const auto value = SimdVector<Wide<T>, sizeof(copies)>::load(copies.data());
#pragma GCC unroll 8
      for (u32 k = 0; k < out.count; ++k) out.at[k] = value;
      return;
    }
    std::array<T, Size> picked;
    if (Size == 1 || adjacent_) {
      from += columns_[0];
    } else {
      for (u32 k = 0; k < Size; ++k) picked[k] = from[columns_[k]];
      from = picked.data();
    }
#pragma GCC unroll 8
    for (u32 k = 0; k < out.count; ++k) out.at[k] = Register::load(from + k * Register::size);
  }

  // GCC drops the calls of a function that only prefetches, unless it is inlined early.
  [[gnu::always_inline]] void prefetch(u64 row) const {
    __builtin_prefetch(values_ + row * stride_ + columns_[0]);
    if (Size > 1) __builtin_prefetch(values_ + row * stride_ + columns_[Size - 1]);
  }

 private:
  const T* values_;
  u64 stride_;
  std::array<u32, Size> columns_;
  bool adjacent_ = true;
  bool repeated_ = true;
};

/// The `Size` columns of a message from `first` on.
template <class T, u32 Size>
struct MessageBlock {
  template <std::size_t Bytes>
  void compute(u64 lhs_row, u64 rhs_row, BlockValues<T, Size, Bytes>& out) const {
    lhs.load(lhs_row, out);
    if (op == Binary::copy) return;
    BlockValues<T, Size, Bytes> other;
    rhs.load(rhs_row, other);
    if (op == Binary::add) return out.combine(Binary::add, other);
    if (op == Binary::sub) return out.combine(Binary::sub, other);
    if (op == Binary::mul) return out.combine(Binary::mul, other);
    out.combine(Binary::div, other);
  }

  [[gnu::always_inline]] void prefetch(u64 lhs_row, u64 rhs_row) const {
    lhs.prefetch(lhs_row);
    if (op != Binary::copy) rhs.prefetch(rhs_row);
  }

  Binary op;
  u32 first;
  OperandBlock<T, Size> lhs;
  OperandBlock<T, Size> rhs;
};

/// Calls `body` with a vector of blocks that cover a message. The last may overlap the one before.
template <class T, class Body>
void with_blocks(Message form, const T* lhs, const T* rhs, const Body& body) {
  const auto cover = [&]<u32 Size>() {
    std::vector<MessageBlock<T, Size>> blocks;
    blocks.reserve(divide_up(form.width, Size));
    for (u32 done = 0; done < form.width; done += Size) {
      const u32 first = std::min(done, form.width - Size);
      blocks.push_back(
          {form.op, first, {lhs, form.lhs, form.width, first}, {rhs, form.rhs, form.width, first}});
    }
    body(blocks);
  };
  if (form.width >= 16) return cover.template operator()<16>();
  if (form.width >= 4) return cover.template operator()<4>();
  cover.template operator()<1>();
}

}  // namespace tanglewood::graph
