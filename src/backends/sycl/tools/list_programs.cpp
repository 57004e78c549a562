// Prints each row of the kernel table for build_spirv.py: the stem of its files, whether it needs
// doubles, and its program, each ended by a zero byte.
#include <iostream>

#include "backends/plugin/spirv.h"

int main() {
  for (const tanglewood::Kernel* kernel : tanglewood::kernel_table()) {
    const tanglewood::SpirvProgram program(*kernel);
    std::cout << program.stem << '\0' << kernel->needs_f64 << '\0' << program.text << '\0';
  }
}
