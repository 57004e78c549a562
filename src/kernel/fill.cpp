#include "kernel/fill.h"

#include "kernel/fill.kernel.h"
#include "runtime/launch.h"

namespace tanglewood {
namespace {

template <class Word>
void fill_words(Queue& queue, Buffer to, u64 pattern) {
  launch<Fill<Word>>(queue, {to.bytes / sizeof(Word), pattern}, Span<Word>(to));
}

template <class Word>
void copy_words(Queue& queue, Buffer from, Buffer to) {
  launch<Copy<Word>>(queue, {to.bytes / sizeof(Word)}, Span<const Word>(from), Span<Word>(to));
}

/// The bits that show how a buffer is aligned. A handle that is not an address is aligned anyway.
std::size_t alignment_bits(Buffer buffer) {
  return reinterpret_cast<std::uintptr_t>(buffer.handle) | buffer.offset | buffer.bytes;
}

}  // namespace

void fill_bytes(Queue& queue, Buffer to, std::uint64_t pattern, std::size_t width) {
  if (width == sizeof(u64)) return fill_words<u64>(queue, to, pattern);
  if (width == sizeof(u32)) return fill_words<u32>(queue, to, pattern);
  fill_words<u8>(queue, to, pattern);
}

void copy_bytes(Queue& queue, Buffer from, Buffer to) {
  if (from.bytes != to.bytes) fail("internal error: copying ", from.bytes, " bytes to ", to.bytes);
  if ((alignment_bits(from) | alignment_bits(to)) % sizeof(u32) == 0) {
    return copy_words<u32>(queue, from, to);
  }
  copy_words<u8>(queue, from, to);
}

}  // namespace tanglewood
