#include "tanglewood/boost/checkpoint.h"

#include "api/cpp/boost/impl.h"
#include "boost/io/file.h"
#include "tanglewood/boost/booster.h"

namespace tanglewood::gbdt {

Checkpoint::Checkpoint(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Checkpoint Checkpoint::load(const std::filesystem::path& path) {
  std::optional<Checkpoint> checkpoint = from_text(boost::read_file(path), path.string());
  if (!checkpoint) fail(path.string(), " holds no checkpoint");
  return *std::move(checkpoint);
}

std::optional<Checkpoint> Checkpoint::from_text(std::string_view text, std::string_view name) {
  std::optional<boost::CheckpointFile> file = boost::CheckpointFile::from_text(text, name);
  if (!file) return std::nullopt;
  return Checkpoint(std::make_shared<Impl>(Impl{*std::move(file)}));
}

std::int64_t Checkpoint::begin_round() const { return impl_->begin; }

std::optional<Booster> Checkpoint::init_model() const {
  if (impl_->begin == 0) return std::nullopt;
  Booster model = Booster::from_text(impl_->model);
  model.end_training(impl_->begin);
  return model;
}

const std::vector<EvalResults>& Checkpoint::history() const { return impl_->history; }

}  // namespace tanglewood::gbdt
