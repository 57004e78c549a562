#pragma once

#include <span>

#include "boost/io/reader/records.h"

namespace tanglewood::boost::reader {

/// Finds the delimiter, the width and any title from the first lines. A ragged file gets the
/// dialect of most of its lines, so that reading it names one of the others.
Dialect find_dialect(const Source& source, std::span<const Block> blocks);

}  // namespace tanglewood::boost::reader
