// Text in blocks of whole lines, which threads read apart. The blocks depend on the file alone.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "boost/io/reader/source.h"
#include "runtime/thread_pool.h"

namespace tanglewood::boost::reader {

struct Block {
  std::size_t begin;
  std::size_t end;
  std::size_t lines_before;
  bool has_quote;
};

/// Throws unless the text is UTF-8.
std::vector<Block> cut_into_blocks(const Source& source);

/// Replaces `text` with the block's lines, each of which then ends in '\n' alone.
void load(const Source& source, const Block& block, std::string& text);

/// The first blocks as one: enough of them to tell the form of the file.
Block sample_of(std::span<const Block> blocks);

/// Takes a line from the front of such text, and returns it without its end.
inline std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(line.size() + 1);
  return line;
}

/// Calls `body(block, thread_index)` for the blocks in `[first, end)`, of which each thread gets
/// its own in rising order. Of several errors, it throws that of the first block.
void for_each_block(const ThreadPool& thread_pool, std::size_t first, std::size_t end,
                    const std::function<void(std::size_t, unsigned)>& body);

}  // namespace tanglewood::boost::reader
