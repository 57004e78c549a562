// LibSVM files: a label, then `column:value` for each value that is not zero.
#pragma once

#include <span>

#include "boost/io/reader/blocks.h"
#include "boost/io/reader/request.h"

namespace tanglewood::boost::reader {

bool is_libsvm(const Source& source, std::span<const Block> blocks, const Request& request);

gbdt::TableInfo read_libsvm(const Source& source, std::span<const Block> blocks,
                            const Request& request);

}  // namespace tanglewood::boost::reader
