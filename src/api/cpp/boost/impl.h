// What lies behind the public classes that more than one file implements.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "boost/data/dataset.h"
#include "boost/data/matrix.h"
#include "boost/io/checkpoint_file.h"
#include "boost/parameters.h"
#include "tanglewood/boost/checkpoint.h"
#include "tanglewood/boost/dataset.h"

namespace tanglewood::gbdt {

struct Parameters::Impl {
  Settings given;
  boost::Parameters parsed;
};

struct Matrix::Impl {
  boost::Matrix view;
  std::shared_ptr<const void> owned{};  // the arrays of the view, if they are a copy
};

struct Dataset::Impl {
  template <class... Arguments>
  Impl(Settings binning, std::string pandas_categorical, Arguments&&... arguments)
      : engine(std::forward<Arguments>(arguments)...),
        binning(std::move(binning)),
        pandas_categorical(std::move(pandas_categorical)) {}

  boost::Dataset engine;
  Settings binning;
  std::string pandas_categorical;
  std::uint32_t label_index = 0;
};

struct Checkpoint::Impl : boost::CheckpointFile {};

/// Views integers as others of their size. On macOS even `std::int64_t` and `i64` are two types.
template <class To, class From>
std::span<const To> view_as(std::span<const From> values) {
  static_assert(std::is_integral_v<To> && std::is_integral_v<From> && sizeof(To) == sizeof(From));
  return {reinterpret_cast<const To*>(values.data()), values.size()};
}

/// Throws unless the text can be a file's `pandas_categorical`.
void check_pandas_categorical(std::string_view json);

/// The engine's adapter for a user's collective, or null for null.
std::shared_ptr<boost::Collective> engine_collective(std::shared_ptr<Collective> collective);

}  // namespace tanglewood::gbdt
