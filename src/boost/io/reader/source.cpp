#include "boost/io/reader/source.h"

#include <algorithm>

#include "boost/io/reader/unicode.h"
#include "boost/text.h"

namespace tanglewood::boost::reader {

Source::Source(const std::filesystem::path& path, const gbdt::ReaderHooks& hooks)
    : name_(path.string()), file_(path) {
  const auto whole = [&] { return held_ ? *std::move(held_) : file_.read_whole(); };
  if (file_.size() == 0) held_ = whole();
  if (starts_with("\x1f\x8b")) {
    if (!hooks.gunzip) refuse("it is gzipped. Unpack it, or give the reader the hook gunzip");
    try {
      held_ = hooks.gunzip(whole());
    } catch (const Error& error) {
      refuse(error.what());
    }
  }
  if (size() == 0) refuse("the file is empty");
  if (starts_with("\xff\xfe")) {
    held_ = from_utf16(whole());
    if (!held_) refuse("it is neither UTF-8 nor UTF-16 text: save it as UTF-8");
  }
}

bool Source::starts_with(std::string_view bytes) const {
  std::string start;
  read(0, std::min(bytes.size(), size()), start);
  return start == bytes;
}

void Source::read(std::size_t begin, std::size_t end, std::string& to) const {
  to.resize(end - begin);
  if (held_) {
    held_->copy(to.data(), to.size(), begin);
  } else if (file_.read_at(begin, to.data(), to.size()) != to.size()) {
    refuse_as_changed();
  }
}

std::string shown(std::string_view text) {
  std::size_t end = std::min<std::size_t>(text.size(), 80);
  while (end > 0 && !is_utf8(text.substr(0, end))) --end;
  std::string result = "'";
  for (const char c : text.substr(0, end)) {
    if (c == '\n' || c == '\t') {
      result += c == '\n' ? "\\n" : "\\t";
    } else {
      result += static_cast<unsigned char>(c) < ' ' ? '?' : c;
    }
  }
  return result + (end < text.size() ? "...'" : "'");
}

std::string shown(std::span<const std::string> texts) {
  constexpr std::size_t most = 100;
  std::string result = "[";
  append_joined(result, texts.first(std::min(texts.size(), most)), ", ",
                [](std::string_view text) { return shown(text); });
  return result + (texts.size() > most ? ", ...]" : "]");
}

}  // namespace tanglewood::boost::reader
