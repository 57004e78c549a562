// Reading a model's text. Nothing in it is trusted: every list is as long as its line, whatever a
// count says, and every index is checked before a tree is used.
#include <algorithm>
#include <cmath>
#include <exception>
#include <numeric>
#include <optional>
#include <set>

#include "boost/model/formats.h"
#include "boost/model/number_lists.h"
#include "boost/text.h"
#include "runtime/interrupt.h"
#include "runtime/thread_pool.h"

namespace tanglewood::boost {
namespace {

template <class... Parts>
[[noreturn]] void damaged(std::size_t line, const Parts&... parts) {
  fail("the model is damaged at line ", line, ": ", parts...);
}

/// The lines of a text that are not blank.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) { advance(); }

  [[nodiscard]] bool done() const { return line_.empty(); }
  [[nodiscard]] std::string_view line() const { return line_; }
  [[nodiscard]] std::size_t number() const { return number_; }
  /// Where this line starts, had every line ended in one byte.
  [[nodiscard]] std::size_t offset() const { return offset_; }

  void advance() {
    line_ = {};
    while (line_.empty() && !rest_.empty()) {
      std::string_view raw = rest_.substr(0, rest_.find('\n'));
      rest_.remove_prefix(std::min(raw.size() + 1, rest_.size()));
      while (raw.ends_with('\r')) raw.remove_suffix(1);
      offset_ = next_offset_;
      next_offset_ += raw.size() + 1;
      ++number_;
      line_ = trimmed(raw);
    }
  }

  void require_more(std::string_view missing) const {
    if (done())
      fail("the model is cut short: it ends at line ", number_, " without \"", missing, '"');
  }

 private:
  std::string_view rest_;
  std::string_view line_;
  std::size_t number_ = 0;
  std::size_t offset_ = 0;
  std::size_t next_offset_ = 0;
};

/// The lines "name=value" up to the next tree, or the end of the trees.
class Block {
 public:
  explicit Block(Lines& lines) : first_line_(lines.number()) {
    const std::size_t start = lines.offset();
    fields_.reserve(few_fields);
    std::set<std::string_view> later_names;
    for (lines.advance();; lines.advance()) {
      lines.require_more("end of trees");
      const std::string_view line = lines.line();
      if (line.starts_with("Tree=") || line == "end of trees") break;
      const std::string_view name = line.substr(0, line.find('='));
      const auto first = std::span(fields_).first(std::min(fields_.size(), few_fields));
      if (std::ranges::find(first, name, &Field::name) != first.end() ||
          (fields_.size() >= few_fields && !later_names.insert(name).second)) {
        damaged(lines.number(), excerpt(name), " comes twice");
      }
      fields_.push_back(
          {name, line.substr(std::min(name.size() + 1, line.size())), lines.number()});
    }
    bytes_ = lines.offset() - start;
  }

  [[nodiscard]] std::size_t first_line() const { return first_line_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] bool has(std::string_view name) const { return find(name) != nullptr; }

  [[nodiscard]] std::string_view text(std::string_view name) const {
    const Field* field = find(name);
    if (field == nullptr) damaged(first_line_, "what starts here has no ", name);
    return field->value;
  }

  template <class... Parts>
  [[noreturn]] void refuse(std::string_view name, const Parts&... parts) const {
    damaged(has(name) ? find(name)->line : first_line_, name, ' ', parts...);
  }

  template <class T>
  [[nodiscard]] std::vector<T> list(std::string_view name) const {
    std::vector<T> values;
    for (const std::string_view piece : split(text(name), ' ')) {
      if constexpr (std::is_arithmetic_v<T>) {
        const std::optional<T> value = parse_number<T>(piece);
        if (!value) refuse(name, "holds ", excerpt(piece), ", which is no number of its kind");
        values.push_back(*value);
      } else {
        values.emplace_back(piece);
      }
    }
    return values;
  }

  template <class T>
  [[nodiscard]] std::vector<T> list(std::string_view name, std::size_t count) const {
    if (count == 0 && !has(name)) return {};
    if constexpr (std::is_arithmetic_v<T>) {
      // "end of trees" follows every block.
      if (const std::string_view line = text(name); count <= line.size()) {
        if (std::vector<T> values(count); scan_list<T>(line, values)) return values;
      }
    }
    std::vector<T> values = list<T>(name);
    if (values.size() != count) refuse(name, "has ", values.size(), " values, not ", count);
    return values;
  }

  /// For statistics that old models lack. `count` must be one that another line has borne out.
  template <class T>
  [[nodiscard]] std::vector<T> list_or_zeros(std::string_view name, std::size_t count) const {
    return has(name) && !text(name).empty() ? list<T>(name, count) : std::vector<T>(count);
  }

  [[nodiscard]] i32 integer(std::string_view name, i32 least, i32 most = INT32_MAX) const {
    const i32 value = list<i32>(name, 1).front();
    if (value < least || value > most) refuse(name, "cannot be ", value);
    return value;
  }

 private:
  struct Field {
    std::string_view name;
    std::string_view value;
    std::size_t line;
  };

  /// As many as a block has, unless it is damaged.
  static constexpr std::size_t few_fields = 22;

  [[nodiscard]] const Field* find(std::string_view name) const {
    const auto found = std::ranges::find(fields_, name, &Field::name);
    return found == fields_.end() ? nullptr : &*found;
  }

  std::size_t first_line_;
  std::size_t bytes_ = 0;
  std::vector<Field> fields_;
};

bool is_feature_info(std::string_view info) {
  if (info == "none") return true;
  const bool numerical = info.starts_with('[') && info.ends_with(']');
  const auto pieces = split(numerical ? info.substr(1, info.size() - 2) : info, ':');
  return (numerical ? pieces.size() == 2 : !pieces.empty()) &&
         std::ranges::all_of(pieces,
                             [](auto piece) { return parse_number<double>(piece).has_value(); });
}

Model read_header(const Block& header) {
  const std::string_view version = header.text("version");
  if (version != "v2" && version != "v3" && version != "v4") {
    fail("the model has version ", excerpt(version), ", and tanglewood reads v2, v3 and v4");
  }
  constexpr i32 most_classes = 65536;
  const i32 outputs = header.integer("num_class", 1, most_classes);
  if (header.integer("num_tree_per_iteration", 1) != outputs) {
    header.refuse("num_tree_per_iteration", "differs from num_class");
  }
  Model model;
  const std::string_view line = header.has(Loss::own_line_name) ? Loss::own_line_name : "objective";
  model.loss = Loss::parse(header.has(line) ? header.text(line) : "", outputs);
  model.label_index = header.integer("label_index", INT32_MIN);
  model.averages = header.has("average_output");
  const std::size_t features = i64(header.integer("max_feature_idx", -1)) + 1;
  model.feature_names = header.list<std::string>("feature_names", features);
  model.feature_infos = header.list<std::string>("feature_infos", features);
  for (const std::string& info : model.feature_infos) {
    if (!is_feature_info(info)) header.refuse("feature_infos", "holds ", excerpt(info));
  }
  if (header.has("monotone_constraints")) {
    model.monotone_constraints = header.list<int>("monotone_constraints", features);
  }
  if (header.has("needs_pandas_categorical")) {
    model.pandas_categorical_columns = header.list<u32>("needs_pandas_categorical");
    if (!model.are_rising_features(model.pandas_categorical_columns)) {
      header.refuse("needs_pandas_categorical", "must list features in rising order");
    }
  }
  return model;
}

void read_leaves(const Block& block, Tree& tree) {
  const std::size_t count = block.integer("num_leaves", 1);
  const auto values = block.list<double>("leaf_value", count);
  const auto weights = block.list_or_zeros<double>("leaf_weight", count);
  const auto counts = block.list_or_zeros<i64>("leaf_count", count);
  tree.leaves.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    if (counts[i] < 0) block.refuse("leaf_count", "cannot be ", counts[i]);
    tree.leaves.push_back({values[i], weights[i], counts[i]});
  }
}

void read_splits(const Block& block, u32 feature_count, Tree& tree) {
  const std::size_t count = tree.leaves.size() - 1;
  const auto features = block.list<u32>("split_feature", count);
  const auto thresholds = block.list<double>("threshold", count);
  const auto decisions = block.list<u32>("decision_type", count);
  const auto lefts = block.list<i32>("left_child", count);
  const auto rights = block.list<i32>("right_child", count);
  const auto gains = block.list_or_zeros<double>("split_gain", count);
  const auto values = block.list_or_zeros<double>("internal_value", count);
  const auto weights = block.list_or_zeros<double>("internal_weight", count);
  const auto counts = block.list_or_zeros<i64>("internal_count", count);

  const std::size_t sets = block.integer("num_cat", 0);
  const auto boundaries = block.list<u32>("cat_boundaries", sets == 0 ? 0 : sets + 1);
  if (std::ranges::adjacent_find(boundaries, std::greater_equal{}) != boundaries.end()) {
    block.refuse("cat_boundaries", "must rise");
  }
  const auto words = block.list<u32>("cat_threshold", sets == 0 ? 0 : boundaries.back());
  std::vector<bool> taken(sets);
  tree.splits.reserve(count);

  for (std::size_t i = 0; i < count; ++i) {
    const u32 missing = decisions[i] >> decision_missing_shift;
    if (features[i] >= feature_count) block.refuse("split_feature", "cannot be ", features[i]);
    if (missing > missing_nan) block.refuse("decision_type", "cannot be ", decisions[i]);
    if (std::isnan(thresholds[i])) block.refuse("threshold", "cannot be NaN");
    if (counts[i] < 0) block.refuse("internal_count", "cannot be ", counts[i]);
    Tree::Split split{.feature = i32(features[i]),
                      .gain = f32(gains[i]),
                      .threshold = thresholds[i],
                      .missing = Missing(missing),
                      .default_left = (decisions[i] & decision_default_left) != 0,
                      .left = lefts[i],
                      .right = rights[i],
                      .value = values[i],
                      .weight = weights[i],
                      .count = counts[i]};
    if ((decisions[i] & decision_categorical) != 0) {
      const double set = thresholds[i];
      if (set < 0 || set >= double(sets) || taken[std::size_t(set)]) {
        block.refuse("threshold", set, " names no set of categories of its own");
      }
      const auto index = std::size_t(set);
      taken[index] = true;
      split.categories.assign(words.begin() + boundaries[index],
                              words.begin() + boundaries[index + 1]);
    }
    tree.splits.push_back(std::move(split));
  }
}

/// With one link for each node but the root, and none backward or repeated, the links form a tree.
void check_links(const Block& block, const Tree& tree) {
  const i64 splits = std::ssize(tree.splits);
  std::vector<bool> linked(2 * splits + 1);
  const auto check = [&](std::string_view name, i64 parent, i64 child) {
    if (child < -splits - 1 || child >= splits || (child >= 0 && child <= parent) ||
        linked[child + splits + 1]) {
      block.refuse(name, "of split ", parent, " cannot be ", child);
    }
    linked[child + splits + 1] = true;
  };
  for (i64 i = 0; i < splits; ++i) {
    check("left_child", i, tree.splits[i].left);
    check("right_child", i, tree.splits[i].right);
  }
}

void read_linear_models(const Block& block, u32 feature_count, Tree& tree) {
  const auto constants = block.list<double>("leaf_const", tree.leaves.size());
  const auto counts = block.list<u32>("num_features", tree.leaves.size());
  const u64 terms = std::accumulate(counts.begin(), counts.end(), u64{0});
  const auto features = block.list<u32>("leaf_features", terms);
  const auto coefficients = block.list<double>("leaf_coeff", terms);
  for (std::size_t leaf = 0, i = 0; leaf < counts.size(); ++leaf) {
    LinearModel& model = tree.linear.emplace_back(LinearModel{constants[leaf]});
    for (; model.terms.size() < counts[leaf]; ++i) {
      if (features[i] >= feature_count) block.refuse("leaf_features", "cannot be ", features[i]);
      model.terms.push_back({features[i], coefficients[i]});
    }
  }
}

Tree read_tree(const Block& block, u32 features) {
  Tree tree;
  read_leaves(block, tree);
  read_splits(block, features, tree);
  check_links(block, tree);
  if (block.has("is_linear") && block.integer("is_linear", 0, 1) == 1) {
    read_linear_models(block, features, tree);
  }
  if (block.has("shrinkage")) tree.shrinkage = block.list<double>("shrinkage", 1).front();
  return tree;
}

void read_trees(Lines& lines, const Block& header, Model& model) {
  constexpr std::size_t task_bytes = 128 << 10;
  const Interruptible interruptible;
  const std::size_t first_line = lines.number();
  std::vector<Block> blocks;
  std::size_t bytes = 0;
  while (lines.line() != "end of trees") {
    bytes += blocks.emplace_back(lines).bytes();
    if (blocks.size() % 64 == 0) poll_interrupt();
  }
  model.trees.resize(blocks.size());
  // Whichever thread fails first, the error is that of the first damaged tree.
  std::vector<std::exception_ptr> errors(std::min(blocks.size(), 1 + bytes / task_bytes));
  ThreadPool(errors.size() > 1 ? 0 : 1).run(errors.size(), [&](std::size_t task, unsigned) {
    const auto start = [&](std::size_t number) { return blocks.size() * number / errors.size(); };
    try {
      for (std::size_t i = start(task); i < start(task + 1); ++i) {
        model.trees[i] = read_tree(blocks[i], model.features());
      }
    } catch (const Error&) {
      errors[task] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  if (model.trees.size() % model.loss.outputs != 0) {
    damaged(first_line, model.trees.size(), " trees do not make rounds of ", model.loss.outputs);
  }
  if (!header.has("tree_sizes")) return;
  const auto sizes = header.list<u64>("tree_sizes", model.trees.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (const std::size_t size = blocks[i].bytes(); size != sizes[i]) {
      damaged(blocks[i].first_line(), "this tree has ", size, " bytes, and tree_sizes says ",
              sizes[i], ". If you edited it, delete the tree_sizes line");
    }
  }
}

Settings read_parameters(Lines& lines) {
  Settings settings;
  for (lines.advance(); lines.line() != "end of parameters"; lines.advance()) {
    lines.require_more("end of parameters");
    const std::string_view line = lines.line();
    const std::size_t colon = line.find(':');
    if (!line.starts_with('[') || !line.ends_with(']') || colon == std::string_view::npos) {
      damaged(lines.number(), excerpt(line), " is no parameter");
    }
    settings.emplace_back(line.substr(1, colon - 1),
                          trimmed(line.substr(colon + 1, line.size() - colon - 2)));
  }
  return settings;
}

/// Importances follow from the trees, and are only checked for an ending.
void read_trailer(Lines& lines, bool may_end_with_importances, Model& model) {
  constexpr std::string_view categories = "pandas_categorical:";
  bool in_importances = false;
  for (lines.advance(); !lines.done(); lines.advance()) {
    const std::string_view line = lines.line();
    if (line == "feature_importances:" || line == "feature importances:") {
      in_importances = true;
    } else if (line == "parameters:") {
      in_importances = false;
      model.parameters = read_parameters(lines);
    } else if (line.starts_with(categories)) {
      in_importances = false;
      // LightGBM's Python package adds a line of its own to what the C ABI wrote.
      const std::string_view lists = line.substr(categories.size());
      if (lists != "null") model.pandas_categorical = lists;
    } else if (line == "parser:") {
      fail("the model was trained with parser_config_file, which is not supported by tanglewood");
    } else if (!in_importances && !line.starts_with("checkpoint:")) {
      damaged(lines.number(), excerpt(line), " does not belong here");
    }
  }
  if (in_importances && !may_end_with_importances) lines.require_more("end of parameters");
}

}  // namespace

Model parse_model(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  Lines lines(text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
  if (lines.line() != "tree") {
    fail("this is not the text of a model: it starts with ", excerpt(lines.line()),
         ", not \"tree\"");
  }
  const Block header(lines);
  Model model = read_header(header);
  read_trees(lines, header, model);
  read_trailer(lines, header.text("version") == "v2", model);
  if (header.has("needs_pandas_categorical") && !model.pandas_categorical.starts_with('[')) {
    lines.require_more("pandas_categorical");
  }
  return model;
}

}  // namespace tanglewood::boost
