#include "boost/data/batches.h"

#include "runtime/interrupt.h"

namespace tanglewood::boost {

Batches Batches::of(const Matrix& matrix) {
  return {matrix.rows(), matrix.columns(), [&matrix](const Take& take) { take(matrix); }};
}

void Batches::for_each(const std::function<void(const Matrix&, u32)>& body) const {
  u64 done = 0;
  read([&](const Matrix& batch) {
    poll_interrupt();
    if (batch.columns() != columns) {
      fail("the batch at row ", done, " has ", batch.columns(), " columns, but data has ", columns);
    }
    if (batch.rows() > rows - done) fail("the batches have more than the ", rows, " rows of data");
    if (batch.rows() > 0) body(batch, u32(done));
    done += batch.rows();
  });
  if (done != rows) fail("the batches have ", done, " rows, but data has ", rows);
}

}  // namespace tanglewood::boost
