// Choosing where each feature's bins are stored. The choice affects speed and never the model.
#pragma once

#include <span>
#include <vector>

#include "boost/data/binned_table.h"
#include "boost/data/matrix.h"

namespace tanglewood::boost {

struct Parameters;
struct RowSample;

/// The usable features of each column, in ascending order. The others are stored as entries.
using Columns = std::vector<std::vector<u32>>;

/// Assigns global bins. Throws unless the columns hold distinct usable features and fit in a byte.
Layout make_layout(std::vector<FeatureBins> features, const Columns& columns);

Columns columns_of(const Layout& layout);

/// Finds bins and bundles from the sample alone.
Layout find_layout(Queue& queue, const Matrix& matrix, const RowSample& sample,
                   std::span<const u32> categorical, const Parameters& parameters);

/// The same bins, with these features, in ascending order, taken out of their bundles.
Layout unbundled(const Layout& layout, std::span<const u32> features);

}  // namespace tanglewood::boost
