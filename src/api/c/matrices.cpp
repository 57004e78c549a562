#include "api/c/matrices.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tanglewood::c_api {

gbdt::Matrix dense_matrix(const void* data, int data_type, std::int64_t nrow, std::int64_t ncol,
                          bool is_row_major) {
  const std::size_t rows = not_negative(nrow, "nrow");
  const std::size_t columns = not_negative(ncol, "ncol");
  const auto view = [&](auto values) {
    return gbdt::Matrix::strided(values.data(), rows, columns, is_row_major ? ncol : 1,
                                 is_row_major ? 1 : nrow);
  };
  return std::visit(view, values_at(data, data_type, rows * columns));
}

SparseMatrix::SparseMatrix(const void* offsets, int offset_type, const std::int32_t* indices,
                           const void* data, int data_type, std::int64_t offset_count,
                           std::int64_t value_count, std::int64_t length)
    : indices_(array_at(indices, not_negative(value_count, "nelem"), "indices")),
      values_(values_at(data, data_type, indices_.size())),
      length_(not_negative(length, "the size of a sparse matrix")) {
  if (offset_count < 1) fail("a sparse matrix needs at least 1 offset, but has ", offset_count);
  own_.offsets.resize(offset_count);
  for (std::size_t i = 0; i <= lines(); ++i) own_.offsets[i] = offset_at(offsets, offset_type, i);
  check_and_sort();
}

SparseMatrix::SparseMatrix(SparseArrays arrays, std::size_t length)
    : own_(std::move(arrays)),
      indices_(own_.indices),
      values_(std::span<const double>(own_.values)),
      length_(length) {
  check_and_sort();
}

void SparseMatrix::check_and_sort() {
  const std::vector<std::int64_t>& offsets = own_.offsets;
  if (length_ > INT32_MAX) fail("a sparse matrix has a side of ", length_, ", above ", INT32_MAX);
  if (offsets.front() < 0 || offsets.back() > std::ssize(indices_) ||
      !std::ranges::is_sorted(offsets)) {
    fail("the offsets of a sparse matrix must rise from 0 to at most nelem, which is ",
         indices_.size());
  }
  bool rises = true;
  for (std::size_t line = 0; line < lines(); ++line) {
    for (std::int64_t i = offsets[line], before = -1; i < offsets[line + 1]; ++i) {
      check_index(indices_[i], length_);
      rises &= std::exchange(before, indices_[i]) < indices_[i];
    }
  }
  if (!rises) sort();
}

void SparseMatrix::sort() {
  SparseArrays sorted;
  std::vector<std::pair<std::int32_t, std::int64_t>> places;
  for (std::size_t line = 0; line < lines(); ++line) {
    places.clear();
    for (std::int64_t i = own_.offsets[line]; i < own_.offsets[line + 1]; ++i) {
      places.emplace_back(indices_[i], i);
    }
    std::ranges::sort(places);
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (i + 1 < places.size() && places[i + 1].first == places[i].first) continue;
      std::visit([&](auto values) { sorted.add(places[i].first, values[places[i].second]); },
                 values_);
    }
    sorted.end_line();
  }
  own_ = std::move(sorted);
  indices_ = own_.indices;
  values_ = std::span<const double>(own_.values);
}

gbdt::Matrix SparseMatrix::as_rows(std::size_t first, std::size_t count) const {
  return gbdt::Matrix::csr(values_, std::span(own_.offsets).subspan(first, count + 1), indices_,
                           length_);
}

gbdt::Matrix SparseMatrix::as_columns() const {
  return gbdt::Matrix::csc(values_, own_.offsets, indices_, length_);
}

SparseArrays SparseMatrix::transposed() const {
  const std::vector<std::int64_t>& offsets = own_.offsets;
  const std::size_t count = offsets.back() - offsets.front();
  SparseArrays result{std::vector<std::int64_t>(length_ + 1), std::vector<std::int32_t>(count),
                      std::vector<double>(count)};
  for (const std::int32_t index : indices_.subspan(offsets.front(), count)) {
    ++result.offsets[index + 1];
  }
  std::partial_sum(result.offsets.begin(), result.offsets.end(), result.offsets.begin());
  std::vector<std::int64_t> next = result.offsets;
  for (std::size_t line = 0; line < lines(); ++line) {
    for (std::int64_t i = offsets[line]; i < offsets[line + 1]; ++i) {
      const std::int64_t place = next[indices_[i]]++;
      result.indices[place] = std::int32_t(line);
      result.values[place] = std::visit([&](auto values) { return double(values[i]); }, values_);
    }
  }
  return result;
}

}  // namespace tanglewood::c_api
