// Rows that come or go one at a time. tests/python/boost/test_c_abi.py has the harder cases.
#include <functional>
#include <stdexcept>

#include "boost_support.h"
#include "tanglewood/lightgbm.h"

namespace tanglewood::gbdt {
namespace {

std::span<const double> row_of(const Sample& sample, std::size_t row) {
  return std::span(sample.values).subspan(row * Sample::columns, Sample::columns);
}

TEST(DatasetBuilder, GivesTheDatasetOfAllRows) {
  const Sample sample(1);
  const Parameters parameters = quiet().with({{"bin_construct_sample_cnt", "100"}});
  Doubles sampled;
  for (const std::uint32_t row : Dataset::sampled_rows(300, parameters)) {
    for (const double value : row_of(sample, row)) sampled.push_back(value);
  }
  const Dataset bins =
      Dataset::from_sample(Matrix::dense(sampled, Sample::columns), 300, parameters);
  DatasetBuilder builder(Dataset::from_bytes(bins.to_bytes()), 300);
  EXPECT_THROW((void)builder.finish(), Error);
  for (std::size_t row = 300; row-- > 0;) {
    builder.add(Matrix::dense(row_of(sample, row), Sample::columns), row);
  }
  const Dataset built = sample.labelled(builder.finish());
  EXPECT_EQ(built.bin_numbers(), sample.dataset(parameters).bin_numbers());
  EXPECT_EQ(trees(trained(built, 3)), trees(trained(sample.dataset(parameters), 3)));
}

TEST(RowPredictor, HasTheBitsOfItsBoosterAsItWas) {
  const Sample sample(2);
  Booster booster = trained(sample.dataset(), 11);
  const auto expected = booster.predict(sample.matrix());
  const RowPredictor predictor(booster);
  booster.set_leaf_value(0, 0, 100);
  Doubles result(1);
  for (std::size_t row = 0; row < expected.rows; ++row) {
    predictor.predict(row_of(sample, row), result);
    ASSERT_EQ(result[0], expected(row));
  }
  EXPECT_THROW(predictor.predict(row_of(sample, 0), {}), Error);
  EXPECT_THROW(RowPredictor(booster, {PredictType::contribution}), Error);
}

TEST(CAbi, ReadsRowsFromAFunctionAndCatchesWhatItThrows) {
  using Cells = std::vector<std::pair<int, double>>;
  const Sample sample(3);
  std::function<void(int, Cells&)> get_row = [&](int row, Cells& cells) {
    for (const int column : {3, 0, 2, 1}) cells.emplace_back(column, row_of(sample, row)[column]);
  };
  DatasetHandle data = nullptr;
  ASSERT_EQ(LGBM_DatasetCreateFromCSRFunc(&get_row, 300, 4, "", nullptr, &data), 0);
  const std::string path = testing::TempDir() + "rows_from_a_function.bin";
  ASSERT_EQ(LGBM_DatasetSaveBinary(data, path.c_str()), 0);
  EXPECT_EQ(Dataset::load(path).bin_numbers(), sample.dataset().bin_numbers());
  std::filesystem::remove(path);
  EXPECT_EQ(LGBM_DatasetFree(data), 0);

  get_row = [](int, Cells&) { throw std::runtime_error("no such row"); };
  EXPECT_EQ(LGBM_DatasetCreateFromCSRFunc(&get_row, 300, 4, "", nullptr, &data), -1);
  EXPECT_STREQ(LGBM_GetLastError(), "no such row");
}

}  // namespace
}  // namespace tanglewood::gbdt
