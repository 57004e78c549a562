#include <algorithm>
#include <cmath>

#include "boost/io/json.h"
#include "boost/model/formats.h"
#include "boost/text.h"
#include "runtime/interrupt.h"

namespace tanglewood::boost {
namespace {

/// Writes JSON in order, and puts the commas in.
class Json {
 public:
  void open(std::string_view key, char bracket) { start(key) += bracket; }
  void close(char bracket) { text_ += bracket; }
  void flag(std::string_view key, bool value) { start(key) += value ? "true" : "false"; }
  void integer(std::string_view key, i64 value) { append_number(start(key), value); }

  /// JSON has no infinity or NaN.
  void number(std::string_view key, double value) {
    const double finite = std::isnan(value) ? 0 : std::clamp(value, -1e300, 1e300);
    append_number(start(key), finite, std::chars_format::general, 17);
  }

  void string(std::string_view key, std::string_view value) { start(key) += json_string(value); }

  template <class Items>
  void integers(std::string_view key, const Items& items) {
    open(key, '[');
    for (const auto item : items) integer({}, item);
    close(']');
  }

  std::string finish() { return std::move(text_); }

 private:
  /// An item of a list has no key.
  std::string& start(std::string_view key) {
    if (!text_.empty() && text_.back() != '{' && text_.back() != '[') text_ += ',';
    if (!key.empty()) (text_ += json_string(key)) += ':';
    return text_;
  }

  std::string text_;
};

void write_feature_info(Json& json, std::string_view name, std::string_view info) {
  const bool numerical = info.starts_with('[');
  std::vector<double> values;
  for (const auto piece : split(numerical ? info.substr(1, info.size() - 2) : info, ':')) {
    values.push_back(parse_number<double>(piece).value());
  }
  json.open(name, '{');
  json.number("min_value", std::ranges::min(values));
  json.number("max_value", std::ranges::max(values));
  json.open("values", '[');
  for (const double category : numerical ? std::span<double>() : values) json.number({}, category);
  json.close(']');
  json.close('}');
}

std::string category_list(const std::vector<u32>& words) {
  std::string text;
  for (u64 word = 0; word < words.size(); ++word) {
    for (u32 bits = words[word]; bits != 0; bits &= bits - 1) {
      if (!text.empty()) text += "||";
      append_number(text, word * 32 + std::countr_zero(bits));
    }
  }
  return text;
}

void write_split(Json& json, const Tree::Split& split) {
  json.integer("split_feature", split.feature);
  json.number("split_gain", f32(as_saved(std::min(split.gain, 1e38F))));
  if (split.categories.empty()) {
    json.number("threshold", split.threshold);
  } else {
    json.string("threshold", category_list(split.categories));
  }
  json.string("decision_type", split.categories.empty() ? "<=" : "==");
  json.flag("default_left", split.default_left);
  json.string("missing_type", std::array{"None", "Zero", "NaN"}[split.missing]);
  json.number("internal_value", as_saved(split.value));
  json.number("internal_weight", as_saved(split.weight));
  json.integer("internal_count", split.count);
}

void write_linear_model(Json& json, const LinearModel& model) {
  json.number("leaf_const", model.constant);
  json.open("leaf_features", '[');
  for (const LinearModel::Term& term : model.terms) json.integer({}, term.feature);
  json.close(']');
  json.open("leaf_coeff", '[');
  for (const LinearModel::Term& term : model.terms) json.number({}, term.coefficient);
  json.close(']');
}

/// A tree may be too deep for recursion.
void write_nodes(Json& json, const Tree& tree) {
  struct Task {
    std::string_view key;  // none to close a split
    i32 node;
  };
  std::vector<Task> tasks{{"tree_structure", tree.splits.empty() ? ~0 : 0}};
  while (!tasks.empty()) {
    const auto [key, node] = tasks.back();
    tasks.pop_back();
    if (key.empty()) {
      json.close('}');
      continue;
    }
    json.open(key, '{');
    tasks.push_back({});
    if (node >= 0) {
      json.integer("split_index", node);
      write_split(json, tree.splits[node]);
      tasks.push_back({"right_child", tree.splits[node].right});
      tasks.push_back({"left_child", tree.splits[node].left});
      continue;
    }
    const Tree::Leaf& leaf = tree.leaves[~node];
    if (!tree.splits.empty()) json.integer("leaf_index", ~node);
    json.number("leaf_value", leaf.value);
    if (!tree.splits.empty()) json.number("leaf_weight", leaf.weight);
    json.integer("leaf_count", leaf.count);
    if (tree.is_linear()) write_linear_model(json, tree.linear[~node]);
  }
}

void write_header(Json& json, const Model& model) {
  json.string("name", "tree");
  json.string("version", "v4");
  json.integer("num_class", model.loss.outputs);
  json.integer("num_tree_per_iteration", model.loss.outputs);
  json.integer("label_index", model.label_index);
  json.integer("max_feature_idx", i64(model.features()) - 1);
  if (!model.loss.is_custom()) json.string(model.loss.line_name(), model.loss.line());
  json.flag("average_output", model.averages);
  json.open("feature_names", '[');
  for (const std::string& name : model.feature_names) json.string({}, name);
  json.close(']');
  json.integers("monotone_constraints", model.monotone_constraints);
  json.open("feature_infos", '{');
  for (u32 feature = 0; feature < model.features(); ++feature) {
    const std::string& info = model.feature_infos[feature];
    if (info != "none") write_feature_info(json, model.feature_names[feature], info);
  }
  json.close('}');
}

}  // namespace

std::string to_json(const Model& model, const TextOptions& options) {
  Json json;
  json.open({}, '{');
  write_header(json, model);
  json.open("tree_info", '[');
  const Interruptible interruptible;
  for (const Tree& tree : model.trees_of(options.rounds)) {
    poll_interrupt();
    const auto is_categorical = [](const Tree::Split& split) { return !split.categories.empty(); };
    json.open({}, '{');
    json.integer("tree_index", &tree - model.trees.data());
    json.integer("num_leaves", std::ssize(tree.leaves));
    json.integer("num_cat", std::ranges::count_if(tree.splits, is_categorical));
    json.number("shrinkage", as_saved(tree.shrinkage));
    write_nodes(json, tree);
    json.close('}');
  }
  json.close(']');
  json.open("feature_importances", '{');
  const std::vector<double> totals = model.importances(options.importance, options.rounds.count);
  for (u32 feature = 0; feature < model.features(); ++feature) {
    if (totals[feature] >= 1)
      json.number(model.feature_names[feature], std::trunc(totals[feature]));
  }
  json.close('}');
  json.close('}');
  return json.finish();
}

}  // namespace tanglewood::boost
