#pragma once

#include <functional>
#include <string>

namespace tanglewood {

/// What `build` returns, kept on disk under `key`, which must hold all that the result depends on.
/// The folder is TANGLEWOOD_CACHE, or `tanglewood` in the user's cache folder. One that is damaged,
/// read-only or written by several processes at once only costs a build.
std::string cached_build(const std::string& key, const std::function<std::string()>& build);

}  // namespace tanglewood
