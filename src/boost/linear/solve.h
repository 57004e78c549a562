#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

namespace tanglewood::boost {

/// Solves n equations, given as the n rows of [A | b], by Gaussian elimination with full pivoting.
/// Where A is singular to rounding, the unknowns that it leaves free are 0.
inline std::vector<double> solve(std::vector<double> system, std::size_t n) {
  const auto at = [&](std::size_t row, std::size_t column) -> double& {
    return system[row * (n + 1) + column];
  };
  std::vector<std::size_t> unknowns(n);  // of each column
  std::iota(unknowns.begin(), unknowns.end(), 0);
  const double tolerance = double(n) * std::numeric_limits<double>::epsilon();
  double greatest = 0;
  std::size_t rank = 0;
  for (; rank < n; ++rank) {
    std::size_t pivot_row = rank;
    std::size_t pivot_column = rank;
    for (std::size_t j = rank; j < n; ++j) {
      for (std::size_t i = rank; i < n; ++i) {
        if (std::abs(at(i, j)) <= std::abs(at(pivot_row, pivot_column))) continue;
        pivot_row = i;
        pivot_column = j;
      }
    }
    const double pivot = at(pivot_row, pivot_column);
    greatest = std::max(greatest, std::abs(pivot));
    if (std::abs(pivot) <= tolerance * greatest) break;
    for (std::size_t j = 0; j <= n; ++j) std::swap(at(rank, j), at(pivot_row, j));
    for (std::size_t i = 0; i < n; ++i) std::swap(at(i, rank), at(i, pivot_column));
    std::swap(unknowns[rank], unknowns[pivot_column]);
    for (std::size_t i = rank + 1; i < n; ++i) {
      const double factor = at(i, rank) / pivot;
      for (std::size_t j = rank + 1; j <= n; ++j) at(i, j) -= factor * at(rank, j);
    }
  }
  std::vector<double> solution(n);
  for (std::size_t i = rank; i-- > 0;) {
    double rest = at(i, n);
    for (std::size_t j = i + 1; j < rank; ++j) rest -= at(i, j) * solution[unknowns[j]];
    solution[unknowns[i]] = rest / at(i, i);
  }
  return solution;
}

}  // namespace tanglewood::boost
