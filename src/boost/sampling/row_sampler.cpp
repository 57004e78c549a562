#include "boost/sampling/row_sampler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "boost/collective.h"
#include "boost/parameters.h"
#include "boost/sampling/row_sampler.kernel.h"
#include "kernel/fill.h"
#include "kernel/scan.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

static void run_on_cpu(CpuLaunch<CountDigits> launch, const u32* keys, const KeySearch* search,
                       Atomic* counts) {
  const CountDigits::Params p = launch.params;
  launch.thread_pool.ranges(p.count, 65536, [=, prefix = search->prefix](u64 begin, u64 end) {
    std::array<u32, CountDigits::digits> own{};
    for (u64 i = begin; i < end; ++i) {
      if (const u32 digit = CountDigits::digit_of(p, prefix, keys[i]); digit < own.size())
        ++own[digit];
    }
    for (u32 digit = 0; digit < own.size(); ++digit) atomic_add(counts + digit, own[digit]);
  });
}

static void run_on_cpu(CpuLaunch<ChooseDigit> launch, const u32* counts, KeySearch* search) {
  ChooseDigit::choose(launch.params, *search, search->skipped, CountDigits::digits - 1,
                      CountDigits::digits, counts, search);
}

namespace {

SkipAhead skip_ahead(u64 steps) {
  SkipAhead skip{1, 0};
  for (SkipAhead power{random_multiplier, random_increment}; steps != 0; steps /= 2) {
    if (steps % 2 != 0)
      skip = {power.multiplier * skip.multiplier, advance_state(power, skip.increment)};
    power = {power.multiplier * power.multiplier, advance_state(power, power.increment)};
  }
  return skip;
}

/// A 15-bit draw is below this exactly when its float is below the fraction.
u32 limit_of(double fraction) { return u32(std::ceil(fraction * 32768)); }

/// A change to any of these starts the generators again.
struct Bagging {
  double fraction = 1;
  double positive_fraction = 1;
  double negative_fraction = 1;
  int frequency = 0;

  bool operator==(const Bagging&) const = default;
};

void check_goss(const Parameters& wanted) {
  if (wanted.top_rate <= 0 || wanted.other_rate <= 0 || wanted.top_rate + wanted.other_rate > 1) {
    fail("GOSS needs a top_rate and an other_rate above 0 that add up to at most 1, but they are ",
         wanted.top_rate, " and ", wanted.other_rate);
  }
  if (wanted.bagging_freq > 0 && wanted.bagging_fraction != 1) {
    fail("Cannot use bagging in GOSS: bagging_fraction is ", wanted.bagging_fraction);
  }
}

}  // namespace

struct RowSampler::State {
  Queue& queue;
  u32 rows;
  const Targets& targets;
  bool binary;
  Collective* collective = targets.shard.collective.get();
  u64 total_rows = rows + targets.shard.rows_elsewhere;
  // The rows or the queries that bagging draws.
  u64 first_unit = 0;
  u64 total_units = 0;

  Parameters parameters{};
  Bagging bagging{};
  bool by_class = false;
  bool by_query = false;
  Position position{};

  Array<SkipAhead> skips{};
  Array<u32> queries{};
  Array<u8> positive{};
  Array<u32> marks{};

  [[nodiscard]] bool uses_goss() const { return parameters.data_sample_strategy == "goss"; }
  [[nodiscard]] bool uses_bagging() const {
    return bagging.frequency > 0 && (bagging.fraction < 1 || by_class);
  }

  void restart_bagging() {
    position = {};
    by_query = parameters.bagging_by_query;
    by_class = binary && std::min(bagging.positive_fraction, bagging.negative_fraction) < 1;
    if (!uses_bagging()) return;

    std::vector<SkipAhead> steps;
    for (u32 i = 1; i <= DrawBag::block_size; ++i) steps.push_back(skip_ahead(i));
    skips = queue.upload(steps);
    first_unit = targets.shard.first_row;
    total_units = total_rows;
    if (by_query) {
      const std::vector<u32>& offsets = targets.query_offsets;
      std::vector<u32> query_of_row;
      for (u32 query = 0; query + 1 < offsets.size(); ++query) {
        query_of_row.resize(offsets[query + 1], query);
      }
      queries = queue.upload(query_of_row);
      const u64 own = std::max<u64>(offsets.size(), 1) - 1;
      const Shard shard = Shard::of(targets.shard.collective, own);
      first_unit = shard.first_row;
      total_units = own + shard.rows_elsewhere;
    } else if (by_class) {
      std::vector<u8> is_positive(rows);
      std::ranges::transform(targets.label_column(0), is_positive.begin(),
                             [](f32 y) { return y > 0; });
      positive = queue.upload(is_positive);
    }
  }

  void reserve() {
    if (marks.empty()) marks = queue.allocate<u32>(rows);
  }

  [[nodiscard]] Bag bag() const {
    if (position.listed.empty()) return {};
    return {position.listed.subspan(0, rows), position.listed.subspan(rows, 1)};
  }

  void list_marked() {
    // A saved position keeps its bag.
    if (position.listed.owner().use_count() != 1)
      position.listed = queue.allocate<u32>(u64{rows} + 1);
    launch<ListBag>(queue, {rows}, exclusive_sums(queue, marks), position.listed);
  }

  /// Whether every worker's bag holds all its rows. A lone kernel can tell that without a wait.
  [[nodiscard]] bool may_be_full() const {
    if (collective == nullptr) return true;
    return !on_any_worker(collective, rows > 0 && queue.download(bag().size)[0] != rows);
  }

  void draw_bag() {
    const u64 number = position.drawn++;
    reserve();

    const bool classes = by_class && !by_query;
    launch<DrawBag>(
        queue,
        {.count = rows,
         .first_unit = first_unit,
         .short_block = total_units / DrawBag::block_size,
         .earlier = skip_ahead(number * DrawBag::block_size),
         .earlier_in_short_block = skip_ahead(number * (total_units % DrawBag::block_size)),
         .seed = u32(parameters.bagging_seed),
         .limit = limit_of(classes ? bagging.negative_fraction : bagging.fraction),
         .positive_limit = limit_of(bagging.positive_fraction),
         .by_query = by_query,
         .by_class = classes,
         .follows_bag = number > 0 && !position.listed.empty() && may_be_full()},
        skips, queries, positive, bag().size, marks);
    list_marked();
  }

  /// Its prefix will be the key of this rank from the top.
  Array<KeySearch> largest_key(u32 rank) {
    Array<KeySearch> search = zeros<KeySearch>(queue, 1);
    const Array<u32> counts = queue.allocate<u32>(CountDigits::digits);
    for (int shift = 2 * CountDigits::digit_bits; shift >= 0; shift -= CountDigits::digit_bits) {
      fill_zero(queue, counts);
      launch<CountDigits>(queue, divide_up<u32>(rows, CountDigits::group_keys), {rows, u32(shift)},
                          marks, search, counts.as<Atomic>());
      // Counts stay below 2^32, so they add in pairs.
      if (collective != nullptr) collective->all_reduce(queue, counts.as<i64>());
      launch<ChooseDigit>(queue, 1, {rank, u32(shift)}, counts, search);
    }
    return search;
  }

  void draw_goss(u32 round, Span<f32> gradients, Span<f32> hessians) {
    if (total_rows >> 32 != 0) fail("GOSS takes fewer than 2^32 rows, not ", total_rows);
    reserve();
    const u32 outputs = gradients.size() / std::max(rows, 1U);
    const auto total = double(total_rows);
    const u64 top = std::max<u64>(u64(total * parameters.top_rate), 1);
    const u64 others = u64(total * parameters.other_rate);
    const u64 rest = total_rows - top;
    launch<GossKeys>(queue, {rows, outputs}, gradients, hessians, marks);
    launch<DrawGoss>(queue,
                     {.count = rows,
                      .first_row = targets.shard.first_row,
                      .seed = random_bits(u64(parameters.bagging_seed), 0, round),
                      .others = others,
                      .rest = rest,
                      .outputs = outputs,
                      .factor = f32(rest) / f32(std::max<u64>(others, 1))},
                     largest_key(u32(top)), marks, gradients, hessians);
    list_marked();
  }
};

RowSampler::RowSampler(Queue& queue, u32 rows, const Targets& targets, const Parameters& parameters,
                       bool by_class)
    : state_(new State{queue, rows, targets, by_class}) {
  reset_parameters(parameters);
}

RowSampler::~RowSampler() = default;

void RowSampler::reset_parameters(const Parameters& parameters) {
  State& s = *state_;
  const bool goss = parameters.data_sample_strategy == "goss";
  if (goss) check_goss(parameters);
  if (!goss && parameters.bagging_by_query && parameters.bagging_freq > 0 && s.rows > 0 &&
      s.targets.query_offsets.empty()) {
    fail("bagging_by_query needs a data set with a group");
  }
  s.parameters = parameters;
  const Bagging bagging =
      goss ? Bagging{}
           : Bagging{parameters.bagging_fraction, parameters.pos_bagging_fraction,
                     parameters.neg_bagging_fraction, parameters.bagging_freq};
  if (std::exchange(s.bagging, bagging) != bagging) s.restart_bagging();
}

Bag RowSampler::sample(u32 round, Span<f32> gradients, Span<f32> hessians) {
  State& s = *state_;
  if (s.uses_goss() && round >= std::floor(1 / s.parameters.learning_rate)) {
    s.draw_goss(round, gradients, hessians);
    return s.bag();
  }
  if (!s.uses_bagging()) return {};
  if (s.position.drawn == 0 || round % s.bagging.frequency == 0) s.draw_bag();
  return s.bag();
}

RowSampler::Position RowSampler::position() const { return state_->position; }

void RowSampler::go_back_to(Position position) { state_->position = std::move(position); }

}  // namespace tanglewood::boost
