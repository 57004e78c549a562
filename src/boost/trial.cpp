#include "boost/trial.h"

#include <chrono>
#include <limits>

#include "boost/booster.h"
#include "boost/log.h"
#include "boost/parameters.h"
#include "kernel/random.kernel.h"

namespace tanglewood::boost {
namespace {

constexpr u32 columns = 32;
/// Ten times what a tree's launches and waits are expected to cost on a Mac.
constexpr double long_run_seconds = 0.1;

/// Uniform features, and a noisy label that keeps every tree growing.
struct SyntheticTable {
  std::vector<f32> values;
  std::vector<f32> labels;

  explicit SyntheticTable(u64 rows) : values(rows * columns), labels(rows) {
    const auto uniform = [](u64 stream, u64 i) {
      return f32(random_bits(stream, i) >> 40) / 0x1p24F;
    };
    for (u64 i = 0; i < values.size(); ++i) values[i] = uniform(1, i);
    for (u64 row = 0; row < rows; ++row) {
      const f32* x = &values[row * columns];
      labels[row] = f32(x[0] * x[1] + x[2] * x[3] + x[4] > 2 * uniform(2, row));
    }
  }

  [[nodiscard]] Matrix matrix() const {
    return Matrix::dense({values.data(), value_f32}, labels.size(), columns, columns, 1);
  }

  [[nodiscard]] std::unique_ptr<Booster> booster(const Parameters& parameters) const {
    const auto data = std::make_shared<Dataset>(matrix(), std::span<const u32>(), parameters);
    data->set_labels(labels);
    return std::make_unique<Booster>(Model(), parameters, data);
  }
};

void train_round(Booster& booster) {
  booster.train([](TrainerGroup& trainer) { trainer.train_round({}); });
}

/// The best of a few runs, after one that compiles the kernels. A run that is far behind `rival`
/// is not repeated.
double seconds_of(const std::function<void()>& run, double rival) {
  run();
  double best = std::numeric_limits<double>::infinity();
  for (int i = 0; i < 5; ++i) {
    const auto start = std::chrono::steady_clock::now();
    run();
    best = std::min(
        best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    if (best > 10 * rival) break;
  }
  return best;
}

}  // namespace

TrialResult run_trial(const std::string& gpu, unsigned threads, Workload workload,
                      std::uint64_t cells) {
  const auto restore = [](const int* level) { set_verbosity(*level); };
  const int users_level = gbdt::verbosity();
  const std::unique_ptr<const int, decltype(restore)> quiet(&users_level, restore);
  const auto on = [&](const std::string& device) {
    return parse_parameters({{"objective", "binary"},
                             {"device_type", device},
                             {"num_threads", concat(threads)},
                             {"verbosity", "-1"}});
  };

  // Contributions cost a row some fifty times what a prediction does.
  const SyntheticTable table(cells / columns / (workload == Workload::contributions ? 16 : 1));
  std::unique_ptr<Booster> model;
  if (workload != Workload::training) {
    model = SyntheticTable(2000).booster(on("cpu"));
    for (int round = 0; round < 100; ++round) train_round(*model);
  }
  const auto time_on = [&](const Parameters& parameters, double rival) {
    if (workload == Workload::training) {
      const std::unique_ptr<Booster> booster = table.booster(parameters);
      return seconds_of([&] { train_round(*booster); }, rival);
    }
    const PredictType type =
        workload == Workload::prediction ? PredictType::prediction : PredictType::contribution;
    return seconds_of([&] { (void)model->predict(table.matrix(), type, {}, parameters); }, rival);
  };
  const double on_cpu = time_on(on("cpu"), std::numeric_limits<double>::infinity());
  const double on_gpu = time_on(on(gpu), on_cpu);
  if (on_gpu < on_cpu) return TrialResult::won;
  return on_gpu < long_run_seconds ? TrialResult::lost : TrialResult::outpaced;
}

}  // namespace tanglewood::boost
