// Which features are categories, and what codes their cells get.
#pragma once

#include <vector>

#include "boost/io/reader/layout.h"

namespace tanglewood::boost::reader {

/// Checks the features, and returns how to read each. `found` gets the categories of those that
/// are coded, unless the request has training's.
std::vector<RawTable::Wanted> code_features(RawTable& raw, const Layout& layout,
                                            const Request& request, std::vector<Texts>& found);

}  // namespace tanglewood::boost::reader
