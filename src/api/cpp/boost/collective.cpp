#include "tanglewood/boost/collective.h"

#include "api/cpp/boost/impl.h"

namespace tanglewood::gbdt {
namespace {

class EngineCollective final : public boost::Collective {
 public:
  explicit EngineCollective(std::shared_ptr<gbdt::Collective> users) : users_(std::move(users)) {
    if (users_->rank() >= users_->size()) {
      fail("a collective of ", users_->size(), " workers cannot have rank ", users_->rank());
    }
  }

  [[nodiscard]] u32 rank() const override { return u32(users_->rank()); }
  [[nodiscard]] u32 size() const override { return u32(users_->size()); }

  void all_reduce(Queue& queue, Span<i64> values) override {
    if (values.empty()) return;
    if (queue.device().backend == "cuda") {
      queue.wait();
      auto* address = reinterpret_cast<std::int64_t*>(boost::host_address(values));
      if (users_->all_reduce_cuda(address, values.size(), queue.device().index)) return;
    }
    std::vector<i64> own = queue.download(values);
    users_->all_reduce({reinterpret_cast<std::int64_t*>(own.data()), own.size()});
    queue.write(values, own.data());
  }

  std::vector<std::string> all_gather(std::string_view bytes) override {
    std::vector<std::string> parts = users_->all_gather(bytes);
    if (parts.size() != size()) {
      fail("all_gather gave ", parts.size(), " parts for ", size(), " workers");
    }
    return parts;
  }

 private:
  std::shared_ptr<gbdt::Collective> users_;
};

}  // namespace

Collective::~Collective() = default;

bool Collective::all_reduce_cuda(std::int64_t* /*values*/, std::size_t /*count*/, int /*device*/) {
  return false;
}

std::shared_ptr<boost::Collective> engine_collective(std::shared_ptr<Collective> collective) {
  return collective ? std::make_shared<EngineCollective>(std::move(collective)) : nullptr;
}

}  // namespace tanglewood::gbdt
