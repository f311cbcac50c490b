#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include <fmt/format.h>

#include "scheduler/support/rig.h"

namespace berth::rig {

// A rig whose runs end by themselves.
class Farm : public Rig {
 public:
  struct Fate {
    Duration length{0};
    // Null for a success.
    FailurePtr failure;
  };

  using Rig::Rig;

  [[nodiscard]] static Fate success(Duration length) { return {length}; }
  [[nodiscard]] static Fate failure(Duration length = 10ms, Cause cause = Cause::error) {
    return {length, std::make_shared<const Failure>(Failure{.cause = cause, .message = "No."})};
  }

  // These nodes fail every run at once. On others it succeeds after that time.
  void break_nodes(std::set<std::string> broken, Duration length) {
    fate = [broken = std::move(broken), length](JobId, const std::string& node) {
      return broken.contains(node) ? failure() : success(length);
    };
  }

  void play(Duration duration) {
    for (const Time until = now + duration; step(until);) {
    }
  }

  void play_out(const Jobs& some) {
    const Time until = now + 24h * 60;
    for (const JobId job : some) {
      while (!is_final(state(job)) && step(until)) {
      }
    }
  }

  [[nodiscard]] std::optional<Sickness> sickness(std::string_view node) const {
    return engine->nodes("", "", node).at(0).sickness;
  }
  [[nodiscard]] bool is(std::string_view node, Sickness::Treatment treatment) const {
    const std::optional<Sickness> found = sickness(node);
    return found && found->treatment == treatment;
  }
  [[nodiscard]] std::uint32_t runs_on(std::string_view node) const {
    return engine->nodes("", "", node).at(0).runs;
  }

  std::function<Fate(JobId, const std::string& node)> fate;
  std::set<std::string> ever_sick;
  // At one time.
  std::size_t most_restrained = 0;

 private:
  struct Due {
    JobId job;
    RunId run;
    FailurePtr failure;
  };

  bool step(Time until) {
    for (; leases_seen_ < leases.size(); ++leases_seen_) {
      const Run& run = leases[leases_seen_].run;
      const Fate drawn = fate(run.job, run.placement->address.node);
      due_.emplace(now + drawn.length, Due{run.job, run.id, drawn.failure});
    }
    if (!due_.empty() && due_.begin()->first <= now) {
      const Due due = due_.extract(due_.begin()).mapped();
      if (held.contains(due.run)) {
        report(due.job, due.failure ? ReportKind::failed : ReportKind::succeeded, due.failure);
      }
    } else if (now < until) {
      wait(std::min({until, due_.empty() ? until : due_.begin()->first,
                     engine->next_wakeup().value_or(until)}) -
           now);
    } else {
      return false;
    }
    std::size_t restrained = 0;
    for (const SickNode& sick : engine->sick_nodes()) {
      ever_sick.insert(sick.address.node);
      restrained += sick.sickness.treatment == Sickness::Treatment::left_in_use ? 0 : 1;
    }
    most_restrained = std::max(most_restrained, restrained);
    return true;
  }

  std::size_t leases_seen_ = 0;
  std::multimap<Time, Due> due_;
};

}  // namespace berth::rig
