#include "boost/io/reader/blocks.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>

#include "boost/io/reader/unicode.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost::reader {
namespace {

/// A block stays in a core's cache from when it is read until it is parsed.
constexpr std::size_t block_bytes = std::size_t{128} << 10;

void unify_line_ends(std::string& text) {
  if (std::size_t to = text.find('\r'); to != std::string::npos) {
    for (std::size_t from = to; from < text.size();) {
      const std::size_t next = std::min(text.find('\r', from + 1), text.size());
      text[to++] = '\n';
      from += text[from + 1] == '\n' ? 2 : 1;
      std::copy(text.data() + from, text.data() + next, text.data() + to);
      to += next - from;
      from = next;
    }
    text.resize(to);
  }
  if (!text.ends_with('\n')) text += '\n';
}

/// Sums of bytes fill the widest vectors.
std::size_t count_lines(std::string_view text) {
  std::size_t lines = 0;
  for (std::size_t first = 0; first < text.size(); first += 240) {
    std::uint8_t some = 0;
    for (const char c : text.substr(first, 240)) some += std::uint8_t{c == '\n'};
    lines += some;
  }
  return lines;
}

}  // namespace

std::vector<Block> cut_into_blocks(const Source& source) {
  std::vector<Block> blocks;
  std::string text;
  std::size_t lines = 0;
  std::size_t wanted = block_bytes;
  for (std::size_t begin = source.starts_with("\xef\xbb\xbf") ? 3 : 0; begin < source.size();) {
    poll_interrupt();
    source.read(begin, std::min(begin + wanted, source.size()), text);
    if (begin + text.size() < source.size()) {
      if (text.ends_with('\r')) text.pop_back();  // a '\n' may follow
      const auto last =
          std::find_if(text.rbegin(), text.rend(), [](char c) { return c == '\n' || c == '\r'; });
      text.erase(last.base(), text.end());
      if (text.empty()) {
        wanted *= 2;
        continue;
      }
    }
    if (!is_utf8(text)) source.refuse("it is not UTF-8 text: save it as UTF-8");
    blocks.push_back({begin, begin + text.size(), lines, text.find('"') != std::string::npos});
    begin += text.size();
    unify_line_ends(text);
    lines += count_lines(text);
  }
  if (blocks.empty()) source.refuse("the file is empty");
  return blocks;
}

void load(const Source& source, const Block& block, std::string& text) {
  source.read(block.begin, block.end, text);
  unify_line_ends(text);
}

Block sample_of(std::span<const Block> blocks) {
  constexpr std::size_t lines = 32;
  constexpr std::size_t enough_bytes = std::size_t{4} << 20;
  Block sample = blocks.front();
  for (const Block& next : blocks.subspan(1)) {
    if (next.lines_before >= lines || (next.lines_before > 4 && sample.end > enough_bytes)) break;
    sample.end = next.end;
  }
  return sample;
}

void for_each_block(const ThreadPool& thread_pool, std::size_t first, std::size_t end,
                    const std::function<void(std::size_t, unsigned)>& body) {
  std::vector<std::exception_ptr> errors(end - first);
  std::atomic<std::size_t> failed = end;
  thread_pool.run(end - first, [&](std::size_t task, unsigned thread_index) {
    if (first + task > failed) return;
    try {
      body(first + task, thread_index);
    } catch (const Error&) {
      errors[task] = std::current_exception();
      failed = first + task;
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace tanglewood::boost::reader
