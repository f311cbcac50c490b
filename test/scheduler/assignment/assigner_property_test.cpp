#include <algorithm>
#include <set>

#include "scheduler/engine.h"
#include "scheduler/support/dice.h"
#include "scheduler/support/oracle.h"
#include "support/catch.h"

namespace berth::property {
namespace {

using PoolNames = std::vector<std::string>;

// One job, or the members of one gang.
struct Question {
  std::vector<JobTraits> jobs;
  std::vector<KeyPtr> keys;
  std::string uniformity_label;
};

Question random_question(Dice& dice) {
  const auto size = static_cast<std::uint32_t>(dice.pick({1, 1, 1, 2, 3, 4}));
  Question question{.uniformity_label = size > 1 && dice.one_in(3) ? "rack" : ""};
  const auto gang =
      std::make_shared<const GangSpec>(GangSpec{"g", size, question.uniformity_label});
  const bool is_mixed = dice.one_in(3);
  for (std::uint32_t i = 0; i < size; ++i) {
    const KeyPtr key = i == 0 || is_mixed
                           ? random_key(dice, Variety::many_constraints, "armada-default")
                           : question.keys.front();
    question.keys.push_back(key);
    question.jobs.push_back({.key = key, .gang = size > 1 ? gang : nullptr});
  }
  return question;
}

// An executor repository that keeps changing under an engine.
class ChangingSite {
 public:
  explicit ChangingSite(Dice& dice)
      : dice_(dice), config_(random_config(dice)), engine_(config_, 1, now_) {}

  void change() {
    now_ += std::chrono::minutes(dice_.pick({0, 0, 3, 12}));
    // Executors fall silent by the clock alone.
    if (dice_.one_in(5)) return;
    for (auto& [name, executor] : executors_) {
      if (!dice_.one_in(4)) executor.last_heard = now_;
    }
    change_executor(dice_.pick({"e1", "e2", "e3"}));
    std::vector<ExecutorRecord> records;
    records.reserve(executors_.size());
    for (const auto& entry : executors_) records.push_back(entry.second);
    engine_.refresh(records, now_);
  }

  PoolAssignment check(const Question& question) {
    const std::vector<PoolAssignment> answers = engine_.assign_pools("", question.jobs, now_);
    REQUIRE(answers.size() == question.jobs.size());
    const PoolNames expected = pools_that_fit(question, false);
    for (const PoolAssignment& answer : answers) {
      if (answer.pools == expected && answer.never == is_hopeless(question, answer)) continue;
      INFO(describe(question));
      REQUIRE(answer.pools == expected);
      REQUIRE(answer.never == is_hopeless(question, answer));
    }
    check_every_pool_is_answered(answers.front());
    return answers.front();
  }

  [[nodiscard]] AssignerCounters counters() const { return engine_.assigner_counters(); }
  [[nodiscard]] std::uint32_t cache_limit() const { return config_.key_cache_size; }

 private:
  static SchedulingConfig random_config(Dice& dice) {
    SchedulingConfig config{.key_cache_size = dice.pick({2U, 8U, 10'000U})};
    if (dice.one_in(3)) config.pools = {{.name = "b"}, {.name = "a"}};
    return config;
  }

  void change_executor(const std::string& name) {
    const auto found = executors_.find(name);
    if (found == executors_.end()) {
      executors_[name] = {std::make_shared<const ExecutorShape>(
                              random_executor(dice_, Variety::many_constraints, name)),
                          std::make_shared<const NodeConditions>(), now_};
      return;
    }
    ExecutorRecord& executor = found->second;
    const NodeAddress address{name, dice_.pick({"", "n1", "n2"})};
    switch (dice_.roll(0, 7)) {
      case 0:
        executors_.erase(found);
        break;
      case 1:
        engine_.cordon({address, "repairs", "operator"});
        break;
      case 2:
        engine_.uncordon(address);
        break;
      case 3:
        executor.conditions =
            std::make_shared<const NodeConditions>(random_conditions(dice_, *executor.shape));
        break;
      default:
        executor.shape = std::make_shared<const ExecutorShape>(changed(*executor.shape));
    }
  }

  // One part at a time, so that a cache which overlooks that part is found out.
  ExecutorShape changed(ExecutorShape shape) {
    const ExecutorShape other = random_executor(dice_, Variety::many_constraints, shape.name);
    NodeShape& node = shape.nodes.at(dice_.roll(0, static_cast<int>(shape.nodes.size()) - 1));
    const std::vector<std::function<void()>> changes{
        [&] { shape.minimum_job_size = other.minimum_job_size; },
        [&] { shape.namespaces = other.namespaces; },
        [&] { shape.max_pod_sets = other.max_pod_sets; },
        [&] { shape.nodes = other.nodes; },
        [&] { shape.nodes.resize(std::max<std::size_t>(1, shape.nodes.size() - 1)); },
        [&] { node.pool = other.nodes[0].pool; },
        [&] { node.allocatable = other.nodes[0].allocatable; },
        [&] { node.labels = other.nodes[0].labels; },
        [&] { node.taints = other.nodes[0].taints; }};
    dice_.pick_from(changes)();
    return shape;
  }

  [[nodiscard]] std::set<std::string> reported_pools() const {
    std::set<std::string> pools;
    for (const auto& entry : executors_) {
      for (const NodeShape& node : entry.second.shape->nodes) pools.insert(node.pool);
    }
    return pools;
  }

  [[nodiscard]] PoolNames working_pools() const {
    PoolNames pools;
    for (const PoolConfig& pool : config_.pools) pools.push_back(pool.name);
    if (pools.empty()) std::ranges::copy(reported_pools(), std::back_inserter(pools));
    return pools;
  }

  [[nodiscard]] PoolNames pools_that_fit(const Question& question, bool with_silent) const {
    std::vector<Slot> slots;
    for (const auto& [name, executor] : executors_) {
      if (!with_silent && now_ - executor.last_heard > config_.executor_timeout) continue;
      std::ranges::copy(empty_slots(*executor.shape), std::back_inserter(slots));
    }
    PoolNames pools = working_pools();
    std::erase_if(pools, [&](const std::string& pool) {
      return !gang_fits(question.keys, question.uniformity_label, pool, slots);
    });
    return pools;
  }

  [[nodiscard]] bool is_hopeless(const Question& question, const PoolAssignment& answer) const {
    if (executors_.empty() || !pools_that_fit(question, true).empty()) return false;
    bool awaits_barred_pool = false;
    for (const PoolConfig& pool : config_.pools) {
      if (reported_pools().contains(pool.name)) continue;
      const bool is_barred = std::ranges::any_of(question.keys, [&](const KeyPtr& key) {
        return !key->pools.empty() && std::ranges::count(key->pools, pool.name) == 0;
      });
      if (!is_barred) return false;
      awaits_barred_pool = true;
    }
    // A pool that has yet to report, and that the job has ruled out, allows either answer.
    return awaits_barred_pool ? answer.never : true;
  }

  void check_every_pool_is_answered(const PoolAssignment& answer) const {
    std::multiset<std::string> answered(answer.pools.begin(), answer.pools.end());
    for (const PoolReason& refusal : answer.refusals) {
      if (!refusal.reason.empty()) answered.insert(refusal.pool);
    }
    std::set<std::string> known = reported_pools();
    for (const PoolConfig& pool : config_.pools) known.insert(pool.name);
    REQUIRE(PoolNames(answered.begin(), answered.end()) == PoolNames(known.begin(), known.end()));
  }

  [[nodiscard]] std::string describe(const Question& question) const {
    std::string text = fmt::format("{} configured pools; uniformity label '{}'\n",
                                   config_.pools.size(), question.uniformity_label);
    for (const KeyPtr& key : question.keys) text += show(*key) + "\n";
    for (const auto& [name, executor] : executors_) {
      text += format_duration(now_ - executor.last_heard) + " ago " + show(executor);
    }
    return text;
  }

  Dice& dice_;
  Time now_{std::chrono::years(30)};
  const SchedulingConfig config_;
  Engine engine_;
  std::map<std::string, ExecutorRecord> executors_;
};

TEST_CASE("The assigner agrees with brute force, through its cache and across refreshes",
          "[property]") {
  std::uint64_t cache_hits = 0;
  std::map<std::string, int> verdicts;
  for (const std::uint64_t seed : seeds(100)) {
    INFO("seed " << seed);
    Dice dice(seed);
    ChangingSite site(dice);
    std::vector<Question> questions(10);
    for (Question& question : questions) question = random_question(dice);
    for (int change = 0; change < 25; ++change) {
      for (int asked = 0; asked < 10; ++asked) {
        const PoolAssignment answer = site.check(dice.pick_from(questions));
        ++verdicts[answer.never ? "never" : answer.pools.empty() ? "not now" : "fits"];
      }
      site.change();
    }
    REQUIRE(site.counters().cache_size <= site.cache_limit());
    cache_hits += site.counters().cache_hits;
  }
  CHECK(cache_hits > 0);
  CHECK(verdicts.size() == 3);
}

}  // namespace
}  // namespace berth::property
