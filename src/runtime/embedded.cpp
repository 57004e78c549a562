#include "runtime/embedded.h"

#include <algorithm>
#include <set>

#include "runtime/fail.h"

namespace tanglewood {
namespace {

// The host's prelude, in whose place each GPU backend puts its own.
constexpr std::string_view host_prelude = "backends/cpu/prelude.h";

void paste(std::string_view path, std::set<std::string_view>& pasted, std::string& out) {
  if (!pasted.insert(path).second) return;
  const auto files = embedded_files();
  const auto file = std::ranges::find(files, path, &EmbeddedFile::path);
  if (file == files.end()) fail("kernel text may include only *.kernel.h files, not ", path);

  constexpr std::string_view include = "#include \"";
  for (std::string_view rest = file->text; !rest.empty();) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    if (line.starts_with(include)) {
      line.remove_prefix(include.size());
      paste(line.substr(0, line.find('"')), pasted, out);
    } else if (line != "#pragma once") {
      out.append(line).push_back('\n');
    }
  }
}

}  // namespace

std::string embedded_text(std::string_view path) {
  std::set<std::string_view> pasted{host_prelude};
  std::string text;
  paste(path, pasted, text);
  return text;
}

}  // namespace tanglewood
