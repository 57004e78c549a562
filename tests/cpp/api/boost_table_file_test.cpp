// Tables in files.
#include <fstream>

#include "boost_support.h"

namespace tanglewood::gbdt {
namespace {

using Names = std::vector<std::string>;
using Sizes = std::vector<std::int64_t>;

class BoostTableFile : public testing::Test {
 protected:
  std::filesystem::path write(const std::string& text, const char* name = "table") {
    std::filesystem::create_directories(folder_.path);
    std::ofstream(folder_.path / name, std::ios::binary) << text;
    return folder_.path / name;
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(BoostTableFile, ColumnsTakeTheirRoles) {
  const auto path = write(
      "id,y,w,q,shop no,town\r\nu1,1,2,7,3,Oslo\r\nu2,0,0.5,7,4,\"Paris, "
      "TX\"\r\nu3,1,1,8,3,NA\r\n");
  write("1 4\n2 5\n3 6\n", "table.init");
  const Settings settings{{"label", "name:y"},      {"weight_column", "name:w"},
                          {"query", "2"},           {"ignore_column", "0"},
                          {"verbosity", "-1"},      {"categorical_feature", "name:shop no"},
                          {"min_data_in_bin", "1"}, {"feature_pre_filter", "false"}};
  const FileTable table = read_table(path, settings);
  EXPECT_EQ(table.names, (Names{"id", "w", "q", "shop no", "town"}));
  EXPECT_EQ(table.query_sizes, (Sizes{2, 1}));

  const Dataset data = table.to_dataset(settings);
  EXPECT_EQ(to_vector(data.labels()), (Floats{1, 0, 1}));
  EXPECT_EQ(to_vector(data.weights()), (Floats{2, 0.5, 1}));
  EXPECT_EQ(to_vector(data.init_scores()), (Doubles{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(data.pandas_categorical(), R"([["Oslo", "Paris, TX"]])");
  EXPECT_EQ(data.bins(1).count, 0U);
  EXPECT_FALSE(data.bins(3).categories.empty());
  EXPECT_FALSE(data.bins(4).categories.empty());
}

TEST_F(BoostTableFile, ALargeTableIsReadTwice) {
  std::string text = "y,size,town\n";
  for (int i = 0; i < 400; ++i) {
    text += std::to_string(i % 7) + ',' + std::to_string(i) + (i % 7 < 3 ? ",Oslo\n" : ",Rome\n");
  }
  const auto path = write(text);
  const Settings settings{{"verbosity", "-1"}, {"bin_construct_sample_cnt", "100"}};
  EXPECT_EQ(trees(trained(read_dataset(path, settings), 3, settings)),
            trees(trained(read_table(path, settings).to_dataset(settings), 3, settings)));
  const FileTable unread =
      read_table(path, settings, {.on_large = [](const auto&, const auto&) {}});
  EXPECT_FALSE(unread.features);
  EXPECT_EQ(unread.labels.size(), 400U);
}

TEST_F(BoostTableFile, AModelReadsAFileByItsColumns) {
  std::string text = "y,size,town\n";
  for (int i = 0; i < 400; ++i) {
    text += std::to_string(i % 5 + i % 2 * 9) + ',' + std::to_string(i % 5) +
            (i % 2 == 0 ? ",Oslo\n" : ",Rome\n");
  }
  const Dataset data = read_table(write(text)).to_dataset(quiet());
  const Booster model = trained(data, 5);
  TableOptions options{model.feature_names(), model.pandas_categorical()};
  const FileTable valid = read_table(write("town,y,size\nRome,7,1\n"), {}, options);
  EXPECT_TRUE(valid.to_dataset(quiet(), &data).has_bins_of(data));
  EXPECT_EQ(valid.labels, Doubles{7});

  Doubles found;
  options.labelled = false;
  options.on_batch = [&](const Matrix& batch, std::size_t first_row, std::size_t all_rows) {
    found.resize(all_rows);
    std::ranges::copy(to_vector(model.predict(batch)), &found[first_row]);
  };
  EXPECT_FALSE(read_table(write("town,size\nRome,1\nOslo,4\nBonn,2\n"), {}, options).features);
  const Doubles rows{1, 1, 4, 0, 2, NAN};
  EXPECT_EQ(found, to_vector(model.predict(Matrix::dense(rows, 2))));
  EXPECT_THROW(read_table(write("town,size\n0,1\n"), {}, options), CategoryError);
}

TEST_F(BoostTableFile, CategoriesThatAreNumbersGoToTheirRecordedColumn) {
  const auto path = write("1,20,20\n0,10,10\n");
  TableOptions options{{"a", "b"}, "[[10, 20]]"};
  EXPECT_THROW(read_table(path, {}, options), CategoryError);
  options.pandas_categorical_columns = {1};
  const Dataset data =
      read_table(path, {}, options)
          .to_dataset(quiet().with({{"feature_pre_filter", "false"}, {"min_data_in_bin", "1"}}));
  EXPECT_EQ(data.bins(0).max, 20);
  EXPECT_EQ(data.bins(1).max, 1);
}

TEST_F(BoostTableFile, LibsvmIsSparse) {
  const FileTable table = read_table(write("1 qid:4 3:0.5 0:2\n0 qid:5 # none\n"));
  EXPECT_TRUE(table.features->is_sparse());
  EXPECT_EQ(table.features->columns(), 4U);
  EXPECT_EQ(table.labels, (Doubles{1, 0}));
  EXPECT_EQ(table.query_sizes, (Sizes{1, 1}));
}

TEST_F(BoostTableFile, OtherFormatsNeedHooks) {
  EXPECT_TRUE(fails_with("is Parquet", [&] { return read_table(write("PAR1")); }));
  const auto packed = write("\x1f\x8b");
  EXPECT_TRUE(fails_with("is gzipped", [&] { return read_table(packed); }));
  const ReaderHooks hooks{.gunzip = [](std::string_view) { return std::string("3,1\n"); }};
  EXPECT_EQ(read_table(packed, {}, {.hooks = hooks}).labels, Doubles{3});
  EXPECT_THROW(read_table(packed / "absent"), FileError);
}

}  // namespace
}  // namespace tanglewood::gbdt
