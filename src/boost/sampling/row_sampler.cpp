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

static void run_on_cpu(CpuLaunch<CountDigits> launch, const u32* keys, Atomic* counts) {
  const CountDigits::Params p = launch.params;
  launch.thread_pool.ranges(p.count, 65536, [=](u64 begin, u64 end) {
    std::array<u32, CountDigits::digits> own{};
    for (u64 i = begin; i < end; ++i) {
      if (const u32 digit = CountDigits::digit_of(p, keys[i]); digit < own.size()) ++own[digit];
    }
    for (u32 digit = 0; digit < own.size(); ++digit) atomic_add(counts + digit, own[digit]);
  });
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
  u64 drawn = 0;

  Array<SkipAhead> skips{};
  Array<u32> queries{};
  Array<u8> positive{};
  Array<u32> marks{};
  Array<u32> listed{};
  Bag bag{};

  [[nodiscard]] bool uses_goss() const { return parameters.data_sample_strategy == "goss"; }
  [[nodiscard]] bool uses_bagging() const {
    return bagging.frequency > 0 && (bagging.fraction < 1 || by_class);
  }

  void restart_bagging() {
    drawn = 0;

    bag = {};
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
      std::ranges::transform(targets.labels, is_positive.begin(), [](f32 y) { return y > 0; });
      positive = queue.upload(is_positive);
    }
  }

  void reserve() {
    if (!listed.empty()) return;
    marks = queue.allocate<u32>(rows);
    listed = queue.allocate<u32>(rows);
  }

  void list_marked() {
    const Array<u32> before = exclusive_sums(queue, marks);
    launch<ListBag>(queue, {rows}, before, listed);
    bag = {listed, queue.download(before.subspan(rows, 1))[0]};
  }

  void draw_bag() {
    const u64 number = drawn++;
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
         .by_class = classes},
        skips, queries, positive, marks);
    list_marked();
  }

  /// The key of this rank from the top, by radix select.
  u32 largest_key(i64 rank) {
    u32 prefix = 0;
    const Array<u32> counted = queue.allocate<u32>(CountDigits::digits);
    for (int shift = 2 * CountDigits::digit_bits; shift >= 0; shift -= CountDigits::digit_bits) {
      fill_zero(queue, counted);
      launch<CountDigits>(queue, divide_up<u32>(rows, CountDigits::group_keys),
                          {rows, u32(shift), prefix}, marks, counted.as<Atomic>());
      const std::vector<u32> own = queue.download(counted);
      std::vector<i64> counts(own.begin(), own.end());
      all_reduce_on_host(collective, counts);
      u32 digit = counts.size() - 1;
      for (; digit > 0 && counts[digit] < rank; --digit) rank -= counts[digit];
      prefix |= digit << shift;
    }
    return prefix;
  }

  void draw_goss(u32 round, Span<f32> gradients, Span<f32> hessians) {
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
                      .threshold = largest_key(i64(top)),
                      .factor = f32(rest) / f32(std::max<u64>(others, 1))},
                     marks, gradients, hessians);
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
    return s.bag;
  }
  if (!s.uses_bagging()) return {{}, s.rows};

  // As in LightGBM, a bag that happens to hold every row is kept for good.
  const bool full = s.collective == nullptr && s.bag.size == s.rows;
  if (s.drawn == 0 || (!full && round % s.bagging.frequency == 0)) {
    s.draw_bag();
  }
  return s.bag;
}

}  // namespace tanglewood::boost
