#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "tanglewood/boost/evaluation.h"

namespace tanglewood::gbdt {

class Booster;

/// A model file that also holds the state of its run, so that training goes on to the same bits.
/// It never changes, and is cheap to copy.
class TANGLEWOOD_API Checkpoint {
 public:
  /// Throws unless the file is a whole checkpoint.
  static Checkpoint load(const std::filesystem::path& path);
  /// The checkpoint in a model's text, or none for a plain model. Errors call the text `name`.
  static std::optional<Checkpoint> from_text(std::string_view text, std::string_view name = "text");

  /// The run's first round: the number of rounds of the model that it continued.
  [[nodiscard]] std::int64_t begin_round() const;
  /// That model, if there was one. A booster that resumes must start from it too.
  [[nodiscard]] std::optional<Booster> init_model() const;
  /// The results of each round from `begin_round`.
  [[nodiscard]] const std::vector<EvalResults>& history() const;

 private:
  friend class Booster;
  struct Impl;
  explicit Checkpoint(std::shared_ptr<const Impl> impl);

  std::shared_ptr<const Impl> impl_;
};

}  // namespace tanglewood::gbdt
