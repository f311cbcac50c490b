// A whole deployment in one process, under faults. BERTH_SEEDS=1-100000 runs other seeds.

#include "os/log.h"
#include "simulation/cluster.h"
#include "simulation/users.h"
#include "support/catch.h"
#include "support/seeds.h"

namespace berth::simulation {
namespace {

constexpr Duration troubled_time = 60s;
// Longer than an executor needs to find the leader past two frozen replicas.
constexpr Duration executor_timeout = 150s;

class Deployment {
 public:
  explicit Deployment(std::uint64_t seed) : timeline(seed) {
    log::configure(log::Level::off, log::Format::text);
    config_.scheduling.lease_timeout = executor_timeout;
    Users::define_queues(database.catalog);
    for (std::size_t left = 1 + timeline.below(3); left > 0; --left) {
      replicas_.emplace_back(timeline, database, config_).start();
    }
    for (const char* name : {"east", "west"}) {
      clusters.emplace_back(timeline, database.history, replicas_, name).start_executor();
    }
    plan_work();
    plan_faults();
  }

  void run() {
    const Time calm = Timeline::start + troubled_time;
    while (timeline.breach().empty() && (timeline.now() <= calm || !is_at_rest())) {
      timeline.step();
      timeline.require(timeline.now() < calm + 1h, "{} jobs never ended",
                       database.history.live_jobs);
    }
    timeline.require(database.history.jobs.size() == users_.jobs_made(),
                     "{} client ids made {} jobs", users_.jobs_made(),
                     database.history.jobs.size());
    for (const auto& [id, run] : database.history.runs) {
      timeline.require(troubles_clusters_ || run.state != RunState::lost,
                       "run {} was lost though its cluster was well", to_text(id));
    }
  }

  Timeline timeline;
  Database database{timeline, spec::Config().leader_lease};
  std::deque<Cluster> clusters;

 private:
  void sometimes(std::size_t most, const Action& action) {
    for (std::size_t left = timeline.below(most + 1); left > 0; --left) {
      timeline.after(timeline.up_to(troubled_time), action);
    }
  }

  // Each seed leaves out some kinds of fault, so that the others get further.
  void maybe(std::size_t most, const Action& fault) {
    if (timeline.one_in(2)) sometimes(most, fault);
  }

  Duration outage() { return timeline.up_to(timeline.one_in(16) ? 2 * executor_timeout : 15s); }
  Replica& any_replica() { return replicas_[timeline.below(replicas_.size())]; }
  Cluster& any_cluster() { return clusters[timeline.below(clusters.size())]; }

  void plan_work() {
    users_.submit_something();
    sometimes(40, [this] { users_.submit_something(); });
    sometimes(12, [this] { users_.cancel_something(); });
    sometimes(12, [this] { users_.hold_or_release_something(); });
    sometimes(12, [this] { users_.throttle_something(); });
    timeline.after(troubled_time, [this] { keep_releasing(); });
  }

  // Only while a job is held, since an order might wake one that was left waiting.
  void keep_releasing() {
    const auto is_held = [](const auto& entry) {
      return entry.second.job.traits.extras.held && !is_final(entry.second.progress.state);
    };
    if (std::ranges::any_of(database.history.jobs, is_held)) users_.release_everything();
    timeline.after(5s, [this] { keep_releasing(); });
  }

  void plan_faults() {
    maybe(6, [this] {
      Replica& replica = any_replica();
      replica.kill();
      timeline.after(outage(), [&replica] { replica.start(); });
    });
    maybe(4, [this] { any_replica().stop_gently(); });
    maybe(30, [this] { any_replica().reload(); });
    maybe(6, [this] { any_replica().freeze(outage()); });
    maybe(3, [this] { database.go_down(outage()); });
    maybe(10, [this] { database.end_lease_early(); });
    maybe(12, [this] { any_cluster().cut_stream(); });
    if (timeline.one_in(2)) database.commits_per_failure = 5 + timeline.below(40);
    timeline.after(troubled_time, [this] { database.commits_per_failure = 0; });

    if (!troubles_clusters_) return;
    maybe(6, [this] {
      Cluster& cluster = any_cluster();
      cluster.kill_executor();
      timeline.after(outage(), [&cluster] { cluster.start_executor(); });
    });
    maybe(3, [this] { any_cluster().partition(outage()); });
    maybe(12, [this] { any_cluster().delete_a_pod(); });
  }

  [[nodiscard]] bool is_at_rest() const {
    return database.history.live_jobs == 0 && database.history.ties.are_settled() &&
           users_.have_all_answers() && std::ranges::all_of(clusters, &Cluster::is_idle);
  }

  spec::Config config_;
  std::deque<Replica> replicas_;
  Users users_{timeline, database.history, replicas_};
  const bool troubles_clusters_ = !timeline.one_in(3);
};

TEST_CASE("The promises hold under crashes, partitions, delays and commits of unknown outcome") {
  std::map<std::string, std::uint64_t> totals;
  for (const std::uint64_t seed : test::seeds(400)) {
    Deployment deployment(seed);
    deployment.run();
    INFO("BERTH_SEEDS=" << seed << ": " << deployment.timeline.breach());
    REQUIRE(deployment.timeline.breach().empty());

    totals["jobs"] += deployment.database.history.jobs.size();
    totals["terms"] += deployment.database.terms();
    totals["commits of unknown outcome"] += deployment.database.commits_of_unknown_outcome;
    for (const Cluster& cluster : deployment.clusters) totals["runs"] += cluster.runs_started();
    for (const auto& [name, count] : deployment.database.history.ties.totals) totals[name] += count;
  }
  for (const auto& [name, total] : totals) fmt::print("{}: {}\n", name, total);
}

TEST_CASE("A seed replays exactly") {
  const auto fingerprint_of = [](std::uint64_t seed) {
    Deployment deployment(seed);
    deployment.run();
    return deployment.timeline.fingerprint();
  };
  for (std::uint64_t seed = 1; seed <= 30; ++seed) {
    CHECK(fingerprint_of(seed) == fingerprint_of(seed));
    CHECK(fingerprint_of(seed) != fingerprint_of(seed + 1000));
  }
}

}  // namespace
}  // namespace berth::simulation
