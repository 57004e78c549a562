#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "boost/io/file.h"
#include "boost/log.h"
#include "tanglewood/boost/table_file.h"

namespace tanglewood::boost::reader {

/// A file's bytes, unpacked and as UTF-8, to be read many times. They stay in the file if they are
/// there in that form, and are otherwise held in memory.
class Source {
 public:
  Source(const std::filesystem::path& path, const gbdt::ReaderHooks& hooks);

  [[nodiscard]] std::size_t size() const { return held_ ? held_->size() : file_.size(); }
  [[nodiscard]] std::optional<std::string_view> held() const { return held_; }
  [[nodiscard]] bool starts_with(std::string_view bytes) const;
  /// Replaces the contents of `to`. The range must lie within `size`.
  void read(std::size_t begin, std::size_t end, std::string& to) const;

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... cause) const {
    fail("Cannot read ", name_, ": ", cause...);
  }
  [[noreturn]] void refuse_as_changed() const { refuse("it changed while it was read"); }

  /// Warns at any verbosity.
  template <class... Parts>
  void alert(const Parts&... cause) const {
    log_message(LogLevel::alert, concat("In ", name_, ", ", cause..., '.'));
  }

 private:
  std::string name_;
  InputFile file_;
  std::optional<std::string> held_;
};

/// A cell, or a list of names, for a message. Long ones are cut short.
std::string shown(std::string_view text);
std::string shown(std::span<const std::string> texts);

}  // namespace tanglewood::boost::reader
