#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tanglewood/export.h"

namespace tanglewood::gbdt {

/// The communication between workers that each hold consecutive rows of one table. Implement it
/// over MPI, NCCL or the like. All workers make the same calls in the same order, and a call should
/// throw if a worker has died.
class TANGLEWOOD_API Collective {
 public:
  Collective() = default;
  Collective(const Collective&) = delete;
  Collective& operator=(const Collective&) = delete;
  virtual ~Collective();

  /// This worker's number, from 0. The table is the workers' rows in this order.
  [[nodiscard]] virtual std::size_t rank() const = 0;
  /// The number of workers.
  [[nodiscard]] virtual std::size_t size() const = 0;

  /// Replaces each value by its sum over the workers.
  virtual void all_reduce(std::span<std::int64_t> values) = 0;

  /// The same for values in the memory of a CUDA device, finished on return. By default it returns
  /// false, and they go through the host instead.
  virtual bool all_reduce_cuda(std::int64_t* values, std::size_t count, int device);

  /// Every worker's bytes, by rank. Their lengths may differ.
  virtual std::vector<std::string> all_gather(std::string_view bytes) = 0;
};

}  // namespace tanglewood::gbdt
