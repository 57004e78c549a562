// A table to learn from, and what the tests of the boosting API share.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "tanglewood/boost.h"

namespace tanglewood::gbdt {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

inline const Parameters& quiet() {
  static const Parameters parameters{{"verbosity", "-1"}, {"num_leaves", "7"}};
  return parameters;
}

/// Three numerical columns, of which the last is mostly 0, and a column of five categories.
struct Sample {
  static constexpr std::size_t columns = 4;
  Doubles values;
  Floats labels;

  explicit Sample(unsigned seed, std::size_t rows = 300) {
    std::mt19937 random(seed);
    const auto uniform = [&] { return double(random() % 1024) / 1024; };
    for (std::size_t row = 0; row < rows; ++row) {
      const double a = uniform();
      const double b = uniform();
      const double rare = random() % 4 == 0 ? uniform() : 0;
      const auto kind = double(random() % 5);
      values.insert(values.end(), {a, b, rare, kind});
      labels.push_back(float(3 * a + a * b + rare + std::fmod(kind, 2) + uniform()));
    }
  }

  [[nodiscard]] Matrix matrix() const { return Matrix::dense(values, columns); }

  [[nodiscard]] Dataset dataset(const Parameters& parameters = quiet()) const {
    return labelled(Dataset(matrix(), parameters));
  }

  [[nodiscard]] Dataset labelled(Dataset data) const {
    data.set_labels(labels);
    return data;
  }
};

inline Booster trained(const Dataset& data, std::int64_t rounds,
                       const Parameters& parameters = quiet()) {
  Booster booster(data, parameters);
  booster.train({.rounds = rounds});
  return booster;
}

/// A model's text without its parameters.
inline std::string trees(const Booster& booster) {
  const std::string text = booster.to_text();
  return text.substr(0, text.find("end of trees"));
}

template <class T>
std::vector<T> to_vector(std::span<const T> values) {
  return {values.begin(), values.end()};
}

template <class T>
std::vector<T> to_vector(const Predictions<T>& predictions) {
  return to_vector(predictions.values());
}

inline void expect_near(const Doubles& found, const Doubles& expected, double tolerance) {
  ASSERT_EQ(found.size(), expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) ASSERT_NEAR(found[i], expected[i], tolerance) << i;
}

/// Whether `call` throws an `Error` whose message holds `part`.
testing::AssertionResult fails_with(std::string_view part, const auto& call) {
  try {
    (void)call();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(part) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

/// A new folder, which is removed with all that it holds.
struct TemporaryFolder {
  std::filesystem::path path = std::filesystem::path(testing::TempDir()) /
                               ("tanglewood-" + std::to_string(std::random_device()()));

  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
};

}  // namespace tanglewood::gbdt
