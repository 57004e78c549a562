#include "python/boost/collective.h"

#include "boost/data/matrix.h"
#include "python/boost/arrays.h"

namespace tanglewood::python {
namespace {

class PythonCollective final : public boost::Collective {
 public:
  explicit PythonCollective(nb::handle workers)
      : workers_(nb::borrow(workers)),
        rank_(nb::cast<u32>(workers.attr("rank"))),
        size_(nb::cast<u32>(workers.attr("size"))),
        takes_cuda_(nb::cast<bool>(workers.attr("takes_cuda"))) {}

  ~PythonCollective() override {
    const nb::gil_scoped_acquire gil;
    workers_.reset();
  }

  [[nodiscard]] u32 rank() const override { return rank_; }
  [[nodiscard]] u32 size() const override { return size_; }

  void sum(Queue& queue, Span<i64> values) override {
    if (values.empty()) return;
    if (takes_cuda_ && queue.device().backend == "cuda") {
      queue.wait();
      return sum_at(boost::host_address(values), values.size(), nb::device::cuda::value,
                    queue.device().index);
    }
    std::vector<i64> own = queue.download(values);
    sum_at(own.data(), own.size(), nb::device::cpu::value, 0);
    queue.write(values, own.data());
  }

  std::vector<std::string> gather(std::string_view bytes) override {
    const nb::gil_scoped_acquire gil;
    std::vector<std::string> parts;
    for (const nb::handle part : workers_.attr("gather")(to_bytes(bytes))) {
      const auto theirs = nb::cast<nb::bytes>(part);
      parts.emplace_back(theirs.c_str(), theirs.size());
    }
    return parts;
  }

 private:
  void sum_at(i64* values, std::size_t count, int device_type, int device_index) const {
    const nb::gil_scoped_acquire gil;
    nb::ndarray<nb::pytorch, i64> view(values, {count}, {}, {}, nb::dtype<i64>(), device_type,
                                       device_index);
    workers_.attr("sum")(view.cast(nb::rv_policy::reference));
  }

  nb::object workers_;
  u32 rank_;
  u32 size_;
  bool takes_cuda_;
};

}  // namespace

std::shared_ptr<boost::Collective> collective_of(nb::handle workers) {
  return workers.is_none() ? nullptr : std::make_shared<PythonCollective>(workers);
}

}  // namespace tanglewood::python
