// Training across workers, each of which holds consecutive rows of one table.
#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "kernel/dialect.kernel.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

/// The collective operations of the engine. All workers make the same calls in the same order,
/// whether or not they hold any rows. A call throws if a worker has died.
class Collective {
 public:
  Collective() = default;
  Collective(const Collective&) = delete;
  Collective& operator=(const Collective&) = delete;
  virtual ~Collective() = default;

  [[nodiscard]] virtual u32 rank() const = 0;
  [[nodiscard]] virtual u32 size() const = 0;

  /// Replaces each value by its sum over the workers, in order with the queue's other work.
  virtual void all_reduce(Queue& queue, Span<i64> values) = 0;

  /// Every worker's bytes, by rank. Their lengths may differ.
  virtual std::vector<std::string> all_gather(std::string_view bytes) = 0;
};

/// Where a worker's rows lie in the whole table. A table that is not shared has the default.
struct Shard {
  std::shared_ptr<Collective> collective;
  u64 first_row = 0;
  u64 rows_elsewhere = 0;

  /// A collective call, unless `collective` is null.
  static Shard of(std::shared_ptr<Collective> collective, u64 rows);
};

// Each of these takes a null collective to mean one worker.

/// Whether something holds for some worker's rows. A worker without rows cannot tell by itself.
bool on_any_worker(Collective* collective, bool here);

/// Every worker's values, concatenated by rank.
template <class T>
std::vector<T> all_gather_values(Collective* collective, std::vector<T> values) {
  static_assert(std::is_trivially_copyable_v<T>);
  if (collective == nullptr) return values;
  const auto parts = collective->all_gather(
      {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
  values.clear();
  for (const std::string& part : parts) {
    const std::size_t count = part.size() / sizeof(T);
    if (count == 0) continue;
    values.resize(values.size() + count);
    std::memcpy(&values[values.size() - count], part.data(), count * sizeof(T));
  }
  return values;
}

/// Sums a few values on the host over the workers, in place.
void all_reduce_on_host(Collective* collective, std::span<i64> values);

/// Runs a check that makes no collective call. If it throws on any worker, it throws on all.
void check_on_all_workers(Collective* collective, const std::function<void()>& check);

}  // namespace tanglewood::boost
