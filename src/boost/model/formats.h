// LightGBM's two forms of a model: the text of its files, and the JSON dump.
#pragma once

#include <string>
#include <string_view>

#include "boost/model/model.h"

namespace tanglewood::boost {

struct TextOptions {
  Rounds rounds{};
  Importance importance = Importance::split;
  /// Writes every number in full, where LightGBM cuts those that predictions do not depend on.
  bool exact = false;
};

std::string to_text(const Model& model, const TextOptions& options = {});
std::string to_json(const Model& model, const TextOptions& options = {});

/// Throws, with the line and the cause, unless the text is a whole and consistent model.
Model parse_model(std::string_view text);

/// The bits of `decision_type`.
enum : u32 { decision_categorical = 1, decision_default_left = 2, decision_missing_shift = 2 };

}  // namespace tanglewood::boost
