#include "boost/data/shards.h"

namespace tanglewood::boost {
namespace {

template <class T>
std::vector<T> all_gather_outputs(const Shard& shard, std::span<const T> own, u32 outputs) {
  const std::size_t rows = own.size() / outputs;
  std::vector<T> all;
  all.reserve((rows + shard.rows_elsewhere) * outputs);
  for (u32 output = 0; output < outputs; ++output) {
    const auto part = own.subspan(output * rows, rows);
    const auto whole = all_gather_values<T>(shard.collective.get(), {part.begin(), part.end()});
    all.insert(all.end(), whole.begin(), whole.end());
  }
  return all;
}

}  // namespace

std::vector<double> all_gather_rows(const Shard& shard, std::span<const double> own, u32 outputs) {
  return all_gather_outputs(shard, own, outputs);
}

Array<const Real> all_gather_scores(Queue& queue, const Shard& shard, Span<const Real> own,
                                    u32 outputs) {
  if (!shard.collective) return {{}, own};
  const auto all = queue.upload(all_gather_outputs<Real>(shard, queue.download(own), outputs));
  return {all.owner(), all};
}

std::vector<double> own_rows(const Shard& shard, u64 rows, std::span<const double> all) {
  std::vector<double> own;
  for (std::size_t first = 0; first < all.size(); first += rows + shard.rows_elsewhere) {
    const auto part = all.subspan(first + shard.first_row, rows);
    own.insert(own.end(), part.begin(), part.end());
  }
  return own;
}

std::vector<f32> all_gather_weights(const Targets& own) {
  Collective* collective = own.shard.collective.get();
  if (!on_any_worker(collective, !own.weights.empty())) return {};
  std::vector<f32> weights = own.weights;
  weights.resize(own.rows(), 1);
  return all_gather_values(collective, std::move(weights));
}

HostDataset all_gather_targets(const Dataset& own, u32 outputs) {
  const Targets& part = own.targets();
  Collective* collective = part.shard.collective.get();
  HostDataset table;
  table.rows = u32(own.rows() + part.shard.rows_elsewhere);
  table.names = own.feature_names();
  table.features.resize(own.features().size());

  Targets& all = table.targets;
  all.label_columns = part.agreed_label_columns();
  all.labels = all_gather_outputs<f32>(part.shard, part.labels, all.label_columns);
  all.lower_bounds = all_gather_values(collective, part.lower_bounds);
  all.upper_bounds = all_gather_values(collective, part.upper_bounds);
  all.weights = all_gather_weights(part);
  if (part.has_init_scores()) {
    std::vector<double> scores = part.init_scores;
    scores.resize(u64{outputs} * own.rows());
    all.init_scores = all_gather_rows(part.shard, scores, outputs);
  }
  std::vector<u32> ends;
  for (std::size_t query = 1; query < part.query_offsets.size(); ++query) {
    ends.push_back(u32(part.shard.first_row + part.query_offsets[query]));
  }
  all.query_offsets = all_gather_values(collective, std::move(ends));
  if (!all.query_offsets.empty()) all.query_offsets.insert(all.query_offsets.begin(), 0);
  return table;
}

}  // namespace tanglewood::boost
