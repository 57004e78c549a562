// Tables of numbers from Arrow's C data interface.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "api/c/call.h"
#include "tanglewood/boost/matrix.h"

// The interface fixes the layout of these three.
struct ArrowSchema {
  const char *format, *name, *metadata;
  std::int64_t flags, n_children;
  ArrowSchema **children, *dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray **children, *dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

namespace tanglewood::c_api {

/// Owns chunks that are record batches, or else plain arrays, which make one column. A null is NaN.
class ArrowTable {
 public:
  explicit ArrowTable(ArrowArrayStream* stream);
  ArrowTable(std::int64_t count, ArrowArray* chunks, ArrowSchema* schema);

  /// Each has to be copied. The table must outlive them.
  [[nodiscard]] gbdt::Batches batches() const;
  /// Column after column.
  [[nodiscard]] std::vector<double> values() const;

 private:
  /// Moves a structure here, and releases it.
  template <class T>
  struct Owned : T {
    Owned() : T{} {}
    explicit Owned(T& from) : T(from) { from.release = nullptr; }
    Owned(const Owned&) = delete;
    Owned& operator=(const Owned&) = delete;
    ~Owned() {
      if (this->release != nullptr) this->release(this);
    }
  };

  /// Converts values from a place in an array's buffer.
  using Reader = void (*)(const void* buffer, std::int64_t first, std::span<double> to);

  void check();
  void read(const ArrowArray& chunk, std::size_t column, std::int64_t first,
            std::span<double> to) const;

  Owned<ArrowSchema> schema_;
  std::deque<Owned<ArrowArray>> chunks_;
  bool has_records_ = false;
  std::vector<Reader> readers_;  // by column; null for Arrow's type of nulls
  std::size_t rows_ = 0;
};

}  // namespace tanglewood::c_api
