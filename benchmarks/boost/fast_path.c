// A loop over rows in C, since a call through ctypes takes as long as the prediction.
#include <stdint.h>

typedef int (*Predict)(void* config, const void* row, int64_t* count, double* results);

int predict_rows(Predict predict, void* config, const char* rows, int64_t row_bytes, int64_t count,
                 double* results) {
  for (int64_t row = 0, written = 0; row < count; ++row, results += written) {
    if (predict(config, rows + row * row_bytes, &written, results) != 0) return -1;
  }
  return 0;
}
