#include "python/boost/bindings.h"

namespace tanglewood::python {
namespace {

class PythonCollective final : public gbdt::Collective {
 public:
  explicit PythonCollective(nb::handle workers)
      : workers_(nb::borrow(workers)),
        rank_(nb::cast<std::size_t>(workers.attr("rank"))),
        size_(nb::cast<std::size_t>(workers.attr("size"))),
        takes_cuda_(nb::cast<bool>(workers.attr("takes_cuda"))) {}

  ~PythonCollective() override {
    const nb::gil_scoped_acquire gil;
    workers_.reset();
  }

  [[nodiscard]] std::size_t rank() const override { return rank_; }
  [[nodiscard]] std::size_t size() const override { return size_; }

  void all_reduce(std::span<std::int64_t> values) override {
    sum(values.data(), values.size(), nb::device::cpu::value, 0);
  }

  bool all_reduce_cuda(std::int64_t* values, std::size_t count, int device) override {
    if (takes_cuda_) sum(values, count, nb::device::cuda::value, device);
    return takes_cuda_;
  }

  std::vector<std::string> all_gather(std::string_view bytes) override {
    const nb::gil_scoped_acquire gil;
    std::vector<std::string> parts;
    for (const nb::handle part : workers_.attr("gather")(nb::bytes(bytes.data(), bytes.size()))) {
      const auto theirs = nb::cast<nb::bytes>(part);
      parts.emplace_back(theirs.c_str(), theirs.size());
    }
    return parts;
  }

 private:
  void sum(std::int64_t* values, std::size_t count, int device_type, int device_index) const {
    const nb::gil_scoped_acquire gil;
    nb::ndarray<nb::pytorch, std::int64_t> view(values, {count}, {}, {}, nb::dtype<std::int64_t>(),
                                                device_type, device_index);
    workers_.attr("sum")(view.cast(nb::rv_policy::reference));
  }

  nb::object workers_;
  std::size_t rank_;
  std::size_t size_;
  bool takes_cuda_;
};

}  // namespace

std::shared_ptr<gbdt::Collective> collective_of(nb::handle workers) {
  return workers.is_none() ? nullptr : std::make_shared<PythonCollective>(workers);
}

}  // namespace tanglewood::python
