#include "boost/linear/leaves.h"

#include "runtime/launch.h"

namespace tanglewood::boost {

LinearLeaves::LinearLeaves(Queue& queue, std::span<const Tree> trees, u32 outputs)
    : outputs_(outputs) {
  std::vector<u32> starts;
  std::vector<LinearLeaf> records;
  std::vector<u32> features;
  std::vector<Real> coefficients;
  for (const Tree& tree : trees) {
    starts.push_back(u32(records.size()));
    for (std::size_t leaf = 0; leaf < tree.leaves.size(); ++leaf) {
      const Real value = real(tree.leaves[leaf].value);
      LinearLeaf& record = records.emplace_back(LinearLeaf{value, value, u32(features.size()), 0});
      if (!tree.is_linear()) continue;
      record.intercept = real(tree.linear[leaf].constant);
      record.terms = u32(tree.linear[leaf].terms.size());
      for (const LinearModel::Term& term : tree.linear[leaf].terms) {
        features.push_back(term.feature);
        coefficients.push_back(real(term.coefficient));
      }
    }
  }
  if (features.size() > UINT32_MAX) {
    fail("the model has ", features.size(), " coefficients; the limit is ", UINT32_MAX);
  }
  starts_ = queue.upload(starts);
  records_ = queue.upload(records);
  features_ = queue.upload(features);
  coefficients_ = queue.upload(coefficients);
}

void LinearLeaves::add_to_scores(Queue& queue, const MatrixChunk& rows, Span<const u32> leaves,
                                 Span<Real> scores, EarlyStop stop) const {
  const double steps =
      double(leaves.size()) * (1 + double(features_.size()) / double(records_.size()));
  launch<AddLinearLeaves>(queue, Cost{.operations = 100 * steps, .real_operations = 2 * steps},
                          {rows.shape.rows, rows.shape, real(stop.margin), stop.every,
                           u32(starts_.size() / outputs_), outputs_, 0},
                          rows.values, rows.offsets, rows.indices, leaves, starts_, records_,
                          features_, coefficients_, scores);
}

double output_on_host(const Tree& tree, u32 leaf, const MatrixChunk& rows, u32 row) {
  if (!tree.is_linear()) return tree.leaves[leaf].value;
  const auto value_of = [&](u32 feature) {
    return feature_value(rows.shape, host_address(rows.values), host_address(rows.offsets),
                         host_address(rows.indices), row, feature)
        .value;
  };
  return tree.linear[leaf].output(value_of, tree.leaves[leaf].value);
}

}  // namespace tanglewood::boost
