#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tanglewood {

struct EmbeddedFile {
  std::string_view path;  // relative to src/
  std::string_view text;
};

/// Every *.kernel.h, as it was when the library was built.
std::span<const EmbeddedFile> embedded_files();

/// The text of an embedded file, with each file that it includes in quotes pasted in once.
std::string embedded_text(std::string_view path);

}  // namespace tanglewood
