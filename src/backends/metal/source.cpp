#include "backends/metal/source.h"

#include <algorithm>

#include "runtime/embedded.h"

namespace tanglewood::metal {

std::string source(const Kernel& kernel) {
  std::string text = embedded_text("backends/metal/prelude.kernel.h") + kernel.text();
  // torch passes only ASCII to the compiler, and only comments hold anything else.
  std::ranges::replace_if(text, [](unsigned char byte) { return byte > 127; }, '?');
  return text;
}

}  // namespace tanglewood::metal
