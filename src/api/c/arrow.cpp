#include "api/c/arrow.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "api/c/matrices.h"
#include "boost/text.h"

namespace tanglewood::c_api {
namespace {

bool bit_at(const void* bits, std::int64_t i) {
  return (static_cast<const std::uint8_t*>(bits)[i / 8] >> i % 8 & 1) != 0;
}

template <class T>
void read_numbers(const void* buffer, std::int64_t first, std::span<double> to) {
  std::copy_n(static_cast<const T*>(buffer) + first, to.size(), to.begin());
}

void read_booleans(const void* buffer, std::int64_t first, std::span<double> to) {
  for (double& value : to) value = double(bit_at(buffer, first++));
}

void mark_nulls(const ArrowArray& array, std::int64_t first, std::span<double> values) {
  if (array.null_count == 0 || array.buffers[0] == nullptr) return;
  for (double& value : values) {
    if (!bit_at(array.buffers[0], array.offset + first++)) value = NAN;
  }
}

auto reader_of(const ArrowSchema& field) -> decltype(&read_booleans) {
  const std::string_view format = not_null(field.format, "an Arrow format");
  switch (format.size() == 1 && field.dictionary == nullptr ? format[0] : 0) {
      // clang-format off
    case 'n': return nullptr;
    case 'b': return read_booleans;
    case 'c': return read_numbers<std::int8_t>;
    case 'C': return read_numbers<std::uint8_t>;
    case 's': return read_numbers<std::int16_t>;
    case 'S': return read_numbers<std::uint16_t>;
    case 'i': return read_numbers<std::int32_t>;
    case 'I': return read_numbers<std::uint32_t>;
    case 'l': return read_numbers<std::int64_t>;
    case 'L': return read_numbers<std::uint64_t>;
    case 'f': return read_numbers<float>;
    case 'g': return read_numbers<double>;
    // clang-format on
    default:
      fail("Unsupported Arrow type: the column ", boost::excerpt(field.name ? field.name : ""),
           field.dictionary != nullptr ? " is a dictionary of" : " has", " the format ",
           boost::excerpt(format), ", and must hold integers, booleans, float32 or float64");
  }
}

void check_array(const ArrowArray& array, std::int64_t buffers, std::int64_t length) {
  if (array.offset < 0 || array.length < std::max<std::int64_t>(length, 0)) {
    fail("an Arrow array has ", array.length, " values from ", array.offset, ", and needs ",
         length);
  }
  if (array.n_buffers < buffers || (buffers > 0 && array.buffers == nullptr) ||
      (buffers > 1 && array.length > 0 && array.buffers[1] == nullptr)) {
    fail("an Arrow array lacks a buffer");
  }
}

}  // namespace

ArrowTable::ArrowTable(ArrowArrayStream* stream) {
  Owned<ArrowArrayStream> own(*not_null(stream, "stream"));
  if (own.release == nullptr) fail("the Arrow stream has been released");
  const auto require = [&](int status) {
    if (status == 0) return;
    const char* cause = own.get_last_error(&own);
    fail("the Arrow stream failed with error ", status, ": ", cause != nullptr ? cause : "");
  };
  require(own.get_schema(&own, &schema_));
  do {
    require(own.get_next(&own, &chunks_.emplace_back()));
  } while (chunks_.back().release != nullptr);
  chunks_.pop_back();
  check();
}

ArrowTable::ArrowTable(std::int64_t count, ArrowArray* chunks, ArrowSchema* schema)
    : schema_(*not_null(schema, "schema")) {
  for (ArrowArray& chunk : array_at(chunks, not_negative(count, "n_chunks"), "chunks")) {
    chunks_.emplace_back(chunk);
  }
  check();
}

void ArrowTable::check() {
  if (schema_.release == nullptr) fail("the Arrow schema has been released");
  has_records_ = not_null(schema_.format, "an Arrow format") == std::string_view("+s");
  if (!has_records_) readers_.push_back(reader_of(schema_));
  for (std::int64_t j = 0; has_records_ && j < schema_.n_children; ++j) {
    readers_.push_back(reader_of(*schema_.children[j]));
  }
  for (const ArrowArray& chunk : chunks_) {
    if (chunk.release == nullptr) fail("an Arrow array has been released");
    if (chunk.n_children != schema_.n_children) {
      fail("an Arrow array has ", chunk.n_children, " columns, and its schema ",
           schema_.n_children);
    }
    if (has_records_) check_array(chunk, 1, 0);
    for (std::size_t j = 0; j < readers_.size(); ++j) {
      check_array(has_records_ ? *chunk.children[j] : chunk, readers_[j] != nullptr ? 2 : 0,
                  has_records_ ? chunk.offset + chunk.length : 0);
    }
    rows_ += chunk.length;
  }
}

void ArrowTable::read(const ArrowArray& chunk, std::size_t column, std::int64_t first,
                      std::span<double> to) const {
  if (readers_[column] == nullptr || to.empty()) return void(std::ranges::fill(to, NAN));
  const ArrowArray& array = has_records_ ? *chunk.children[column] : chunk;
  const std::int64_t place = has_records_ ? chunk.offset + first : first;
  readers_[column](array.buffers[1], array.offset + place, to);
  mark_nulls(array, place, to);
  if (has_records_) mark_nulls(chunk, first, to);
}

gbdt::Batches ArrowTable::batches() const {
  if (!has_records_) fail("Arrow features must be record batches, and not one plain array");
  const std::size_t columns = readers_.size();
  const auto read_all = [this, columns](const gbdt::Batches::Take& take) {
    const auto step = std::int64_t(batch_values / (columns + 1) + 1);
    std::vector<double> values;
    for (const ArrowArray& chunk : chunks_) {
      for (std::int64_t first = 0; first < chunk.length; first += step) {
        const std::size_t rows = std::min(step, chunk.length - first);
        values.resize(rows * columns);
        for (std::size_t j = 0; j < columns; ++j) {
          read(chunk, j, first, std::span(values).subspan(j * rows, rows));
        }
        take(gbdt::Matrix::strided(std::as_const(values).data(), rows, columns, 1,
                                   std::ptrdiff_t(rows)));
      }
    }
  };
  return {rows_, columns, read_all};
}

std::vector<double> ArrowTable::values() const {
  std::vector<double> all(rows_ * readers_.size());
  std::span<double> rest = all;
  for (std::size_t j = 0; j < readers_.size(); ++j) {
    for (const ArrowArray& chunk : chunks_) {
      read(chunk, j, 0, rest.first(chunk.length));
      rest = rest.subspan(chunk.length);
    }
  }
  return all;
}

}  // namespace tanglewood::c_api
