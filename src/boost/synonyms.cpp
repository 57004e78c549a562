#include "boost/synonyms.h"

#include <algorithm>

#include "boost/text.h"

namespace tanglewood::boost {
namespace {

/// Each line holds a canonical value and then its synonyms.
constexpr std::pair<std::string_view, std::string_view> synonyms[] = {
    {"objective", R"(
        regression regression_l2 l2 mse mean_squared_error rmse l2_root root_mean_squared_error
        regression_l1 l1 mae mean_absolute_error
        mape mean_absolute_percentage_error
        multiclass softmax
        multiclassova multiclass_ova ova ovr
        cross_entropy xentropy
        cross_entropy_lambda xentlambda
        rank_xendcg xendcg xe_ndcg xe_ndcg_mart xendcg_mart
        custom none null na)"},
    // An objective's name stands for its metric.
    {"metric", R"(
        l2 regression regression_l2 mse mean_squared_error
        rmse l2_root root_mean_squared_error
        l1 regression_l1 mae mean_absolute_error
        mape mean_absolute_percentage_error
        binary_logloss binary
        multi_logloss multiclass softmax multiclassova multiclass_ova ova ovr
        cross_entropy xentropy
        cross_entropy_lambda xentlambda
        kullback_leibler kldiv
        ndcg lambdarank rank_xendcg xendcg xe_ndcg xe_ndcg_mart xendcg_mart
        map mean_average_precision
        normal_nll normal
        lognormal_nll lognormal
        negative_binomial_nll negative_binomial
        cox_nll cox cox-nloglik
        aft_nll aft aft-nloglik
        concordance c_index
        custom none null na)"},
    {"boosting", "gbdt gbrt \n rf random_forest"},
    {"tree_learner", "feature feature_parallel \n data data_parallel \n voting voting_parallel"},
    {"task", "train training \n predict prediction test \n refit refit_tree"},
    {"device_type", "metal mps"},
};

}  // namespace

std::optional<std::string> canonical_value(std::string_view parameter, std::string_view value) {
  for (const auto& [name, lines] : synonyms) {
    if (name != parameter) continue;
    for (const std::string_view line : split(lines, '\n')) {
      const auto words = split(line, ' ');
      if (std::ranges::count(words, value) != 0) return std::string(words.front());
    }
    return std::string(value);
  }
  return std::nullopt;
}

}  // namespace tanglewood::boost
