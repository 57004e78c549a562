#pragma once

#include "kernel/dialect.kernel.h"

namespace tanglewood {

template <class Word>
struct Fill {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 value;
  };
  static TW_FN void item(u64 i, Params p, Out<Word> to) { to[i] = Word(p.value); }
};

template <class Word>
struct Copy {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<Word> from, Out<Word> to) { to[i] = from[i]; }
};

}  // namespace tanglewood
