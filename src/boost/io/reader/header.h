#pragma once

#include <cstddef>
#include <span>

#include "boost/io/reader/records.h"
#include "boost/io/reader/request.h"

namespace tanglewood::boost::reader {

/// A delimited file, and where its rows start.
struct DelimitedFile {
  Dialect dialect;
  std::vector<Block> blocks;  // of whole records
  Texts names;                // empty without a header
  std::size_t lines_above = 0;
  char point = '.';
};

/// Finds the dialect, and tells a title and a header from the rows, by training's columns if any.
DelimitedFile find_form(const Source& source, std::span<const Block> blocks,
                        const Request& request);

}  // namespace tanglewood::boost::reader
