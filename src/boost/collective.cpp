#include "boost/collective.h"

#include <algorithm>
#include <numeric>

namespace tanglewood::boost {

bool on_any_worker(Collective* collective, bool here) {
  i64 count = here ? 1 : 0;
  all_reduce_on_host(collective, {&count, 1});
  return count != 0;
}

Shard Shard::of(std::shared_ptr<Collective> collective, u64 rows) {
  if (collective == nullptr) return {};
  const std::vector<u64> counts = all_gather_values<u64>(collective.get(), {rows});
  const u64 before = std::reduce(counts.begin(), counts.begin() + collective->rank());
  return {std::move(collective), before, std::reduce(counts.begin(), counts.end()) - rows};
}

void all_reduce_on_host(Collective* collective, std::span<i64> values) {
  if (collective == nullptr || values.empty()) return;
  const auto all = all_gather_values<i64>(collective, {values.begin(), values.end()});
  std::ranges::fill(values, 0);
  for (std::size_t i = 0; i < all.size(); ++i) values[i % values.size()] += all[i];
}

void check_on_all_workers(Collective* collective, const std::function<void()>& check) {
  if (collective == nullptr) return check();
  std::string message;
  try {
    check();
  } catch (const std::exception& error) {
    message = error.what();
  }
  const std::vector<std::string> messages = collective->all_gather(message);
  for (std::size_t rank = 0; rank < messages.size(); ++rank) {
    if (!messages[rank].empty()) fail("On worker ", rank, ": ", messages[rank]);
  }
}

}  // namespace tanglewood::boost
