// Outputs that each have a loss of their own: for a column of labels, or for one of several
// quantiles.
#include "boost/objective/families.h"
#include "boost/objective/label_column.h"

namespace tanglewood::boost {
namespace {

class SeparateOutputs : public Objective {
 public:
  explicit SeparateOutputs(const ObjectiveInputs& in) : queue_(in.queue), rows_(in.targets.rows()) {
    if (in.targets.label_columns == 1) {
      Parameters own = in.parameters;
      for (const double alpha : in.parameters.alpha) {
        own.alpha = {alpha};
        outputs_.push_back({nullptr, make_single({queue_, own, in.targets, in.check})});
      }
      return;
    }
    for (u32 i = 0; i < in.targets.label_columns; ++i) {
      auto column = std::make_unique<LabelColumn>(queue_, in.targets, i);
      if (column->is_empty()) fail("column ", i, " of the label is missing (NaN) in every row");
      auto loss =
          make_single({queue_, in.parameters, column->targets(), column->checks(in.check.user())});
      outputs_.push_back({std::move(column), std::move(loss)});
    }
  }

  void gradients(Span<const Real> scores, Span<f32> gradients, Span<f32> hessians) override {
    for (u64 first = 0; const Output& output : outputs_) {
      const auto own = [&](auto all) { return all.subspan(first, rows_); };
      if (output.has_every_row()) {
        output.loss->gradients(own(scores), own(gradients), own(hessians));
      } else {
        const u64 labelled = output.column->targets().rows();
        const auto packed = queue_.allocate<f32>(2 * labelled);
        output.loss->gradients(output.column->pack(own(scores)), packed.subspan(0, labelled),
                               packed.subspan(labelled, labelled));
        output.column->unpack(packed, own(gradients), own(hessians));
      }
      first += rows_;
    }
  }

  [[nodiscard]] double starting_score(u32 output) const override {
    return outputs_[output].loss->starting_score(0);
  }

  [[nodiscard]] bool needs_training(u32 output) const override {
    return outputs_[output].loss->needs_training(0);
  }

  [[nodiscard]] bool renews_leaves() const override { return outputs_[0].loss->renews_leaves(); }

  void renew_leaves(u32 output, Tree& tree, Span<const u32> leaves_of_rows, const Bag& bag,
                    Span<const Real> scores) override {
    const Output& own = outputs_[output];
    if (own.has_every_row()) return own.loss->renew_leaves(0, tree, leaves_of_rows, bag, scores);
    own.loss->renew_leaves(0, tree, own.column->pack(leaves_of_rows, bag), {},
                           own.column->pack(scores));
  }

 private:
  struct Output {
    std::unique_ptr<LabelColumn> column;  // null for a quantile
    std::unique_ptr<Objective> loss;

    [[nodiscard]] bool has_every_row() const { return !column || column->has_every_row(); }
  };

  Queue& queue_;
  u64 rows_;
  std::vector<Output> outputs_;
};

}  // namespace

std::unique_ptr<Objective> make_separate_outputs(const ObjectiveInputs& in) {
  return std::make_unique<SeparateOutputs>(in);
}

}  // namespace tanglewood::boost
