#pragma once

#include <filesystem>
#include <system_error>
#include <utility>

#include "tanglewood/error.h"

namespace tanglewood::gbdt {

/// The system refused to read or write a file. A file with wrong contents is a plain `Error`.
class TANGLEWOOD_API FileError : public Error {
 public:
  FileError(std::filesystem::path path, std::error_code code)
      : Error(path.string() + ": " + code.message()), path_(std::move(path)), code_(code) {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::error_code code() const { return code_; }

 private:
  std::filesystem::path path_;
  std::error_code code_;
};

}  // namespace tanglewood::gbdt
