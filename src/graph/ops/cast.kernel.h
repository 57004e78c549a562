// Conversions between the 16-bit floating-point types and float32.
#pragma once

#include "graph/ops/element.kernel.h"

namespace tanglewood {
namespace graph {

struct CastParams {
  u64 count;
  u32 is_bfloat16;  // else float16
};

struct Upcast {
  TW_KERNEL(256)
  using Params = CastParams;
  static TW_FN void item(u64 i, Params p, In<u16> x, Out<f32> out) {
    const BFloat16 bf16 = {x[i]};
    const Float16 fp16 = {x[i]};
    out[i] = p.is_bfloat16 != 0 ? widen(bf16) : widen(fp16);
  }
};

struct Downcast {
  TW_KERNEL(256)
  using Params = CastParams;
  static TW_FN void item(u64 i, Params p, In<f32> x, Out<u16> out) {
    const BFloat16 bf16 = narrow<BFloat16>(x[i]);
    const Float16 fp16 = narrow<Float16>(x[i]);
    out[i] = p.is_bfloat16 != 0 ? bf16.bits : fp16.bits;
  }
};

}  // namespace graph
}  // namespace tanglewood
