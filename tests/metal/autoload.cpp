// Part of the library in test builds only: loads the emulator, which registers itself, on request.
#include <iostream>

#include "runtime/process.h"
#include "runtime/shared_library.h"

namespace tanglewood {
namespace {

[[gnu::constructor]] void load_emulator() {
  if (environment("TANGLEWOOD_BACKEND") != "metal-emulator") return;
  const SharedLibrary emulator(EMULATOR_LIBRARY);
  const std::ios_base::Init streams;
  if (!emulator) std::cerr << emulator.error() << '\n';
}

}  // namespace
}  // namespace tanglewood
