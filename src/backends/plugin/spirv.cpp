#include "backends/plugin/spirv.h"

#include <filesystem>
#include <fstream>

#include "runtime/embedded.h"
#include "runtime/folders.h"
#include "system/conventions.h"

namespace tanglewood {
namespace {

namespace fs = std::filesystem;

std::uint64_t fnv1a(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : text) hash = (hash ^ std::uint8_t(letter)) * 0x100000001b3;
  return hash;
}

std::vector<std::uint32_t> read_words(const fs::path& path) {
  constexpr std::uint32_t magic = 0x07230203;
  std::vector<std::uint32_t> words(fs::file_size(path) / sizeof(std::uint32_t));
  std::ifstream file(path, std::ios::binary);
  file.read(reinterpret_cast<char*>(words.data()), std::streamsize(words.size() * sizeof magic));
  if (!file || words.empty() || words.front() != magic) fail(path.string(), " is not SPIR-V");
  return words;
}

}  // namespace

SpirvProgram::SpirvProgram(const Kernel& kernel)
    : text(concat("#define TW_COOPERATIVE ", int(kernel.cooperative), "\n",
                  embedded_text("backends/sycl/prelude.kernel.h"), kernel.text())),
      stem(concat(kernel.name().substr(0, 160), '-', std::hex, fnv1a(text))) {}

void expect_spirv() {
  if (fs::exists(library_folder() / "spirv")) return;
  fail<DeviceUnavailable>("this build of tanglewood has no SPIR-V: ",
                          conventions::intel_build_remedy);
}

Spirv read_spirv(const Kernel& kernel, bool has_f64) {
  const fs::path folder = library_folder() / "spirv";
  const std::string stem = SpirvProgram(kernel).stem;
  if (const fs::path only = folder / (stem + ".spv"); fs::exists(only))
    return {read_words(only), true};
  const fs::path path = folder / (stem + (has_f64 ? ".f64.spv" : ".soft.spv"));
  if (!fs::exists(path)) {
    fail<DeviceUnavailable>("this build of tanglewood has no SPIR-V for ", kernel.name(),
                            " as it is now: ", conventions::intel_build_remedy);
  }
  return {read_words(path), false};
}

}  // namespace tanglewood
