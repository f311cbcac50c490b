#include "scheduler/health/patient.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

// After the node's latest failure.
constexpr Duration longest_wait_for_word = std::chrono::minutes(5);
constexpr Duration longest_doubt = std::chrono::hours(1);

}  // namespace

// A run from before its trial says nothing of how the node is now.
bool Patient::note_failure(const CohortPtr& cohort, const Allocation& run, Time ended, Time now) {
  if (is_on_trial() && run.run.leased_at < stage_began_) return false;
  evidence_.add(cohort, run, ended);
  last_failure_ = now;
  return !is_paused() && static_cast<double>(evidence_.failures()) >= failures_needed();
}

void Patient::note_success(const Run& run, Time now) {
  if (stage_ != Stage::sound) {
    if (run.leased_at < stage_began_ || (is_paused() && run.leased_at == stage_began_)) return;
    enter(Stage::sound, now);
  }
  evidence_.clear(*node_);
  doubt_ = Doubt::none;
  review_at_ = Time::max();
}

void Patient::note_problems(std::span<const NodeProblem> problems, Time now) {
  std::erase_if(overlooked_, [&](const std::string& type) {
    return std::ranges::count(problems, type, &NodeProblem::type) == 0;
  });
  const auto bad = std::ranges::find_if(problems, [&](const NodeProblem& problem) {
    return std::ranges::count(config_->conditions, problem.type) > 0 &&
           std::ranges::count(overlooked_, problem.type) == 0;
  });
  if (urgency() < Urgency::bad_condition) sick_since_ = now;
  problem_ = bad == problems.end() ? std::nullopt : std::optional(*bad);
}

void Patient::follow(const Diagnosis& diagnosis, Time now) {
  if (is_paused()) {
    if (!diagnosis.is_refuted || has_lost_evidence_) return;
    pause_ = pause_ > config_->pause ? pause_ / 2 : Duration(0);
    return enter(Stage::sound, now);
  }
  if (diagnosis.proven >= failures_needed() && !diagnosis.is_refuted) {
    return begin_pause(diagnosis.failures, now);
  }
  doubt_ = Doubt::none;
  review_at_ = Time::max();
  if (diagnosis.is_refuted) return;
  if (diagnosis.feared >= failures_needed() && now < last_failure_ + longest_wait_for_word) {
    doubt_ = Doubt::awaiting_word;
    review_at_ = std::min(diagnosis.review_at, last_failure_ + longest_wait_for_word);
  } else if (diagnosis.proven + diagnosis.untested >= failures_needed() &&
             now < last_failure_ + longest_doubt) {
    doubt_ = Doubt::untested;
    review_at_ = last_failure_ + longest_doubt;
  }
}

void Patient::begin_pause(std::uint32_t failures, Time now) {
  const bool is_relapse = pause_ > Duration(0) && now - stage_began_ <= config_->max_pause;
  pause_ = is_relapse ? std::clamp(2 * pause_, config_->pause, config_->max_pause) : config_->pause;
  if (urgency() < Urgency::bad_condition) sick_since_ = now;
  proven_failures_ = failures + (is_on_trial() ? proven_failures_ : 0);
  enter(Stage::paused, now, pause_);
}

// A trial has an end, or a gang that needs the whole node could wait for ever.
void Patient::follow_time(Time now) {
  if (now < stage_ends_) return;
  if (!is_paused()) return enter(Stage::sound, now);
  evidence_.clear(*node_);
  enter(Stage::on_trial, now, config_->pause);
}

void Patient::enter(Stage stage, Time now, Duration length) {
  stage_ = stage;
  stage_began_ = now;
  has_lost_evidence_ = false;
  stage_ends_ = stage == Stage::sound ? Time::max() : now + length;
  doubt_ = Doubt::none;
  review_at_ = Time::max();
}

void Patient::forgive(std::span<const NodeProblem> problems) {
  evidence_.clear(*node_);
  *this = Patient(*node_, *config_);
  for (const NodeProblem& problem : problems) overlooked_.push_back(problem.type);
}

std::optional<HealthRecord> Patient::record() const {
  if (pause_ == Duration(0) && overlooked_.empty()) return std::nullopt;
  return HealthRecord{stage_, stage_began_, pause_, proven_failures_, overlooked_};
}

// An outage must not use up a trial.
void Patient::recall(const HealthRecord& record, Time now) {
  pause_ = record.pause;
  proven_failures_ = record.failures;
  overlooked_ = record.overlooked;
  enter(record.stage, record.stage_began, pause_);
  if (is_on_trial()) stage_ends_ = now + config_->pause;
  if (stage_ != Stage::sound) sick_since_ = stage_began_;
  has_lost_evidence_ = is_paused();
  heed_settings();
}

void Patient::take_over_from(const Patient& earlier, CohortCopies& cohorts) {
  Patient copy = earlier;
  copy.node_ = node_;
  copy.config_ = config_;
  *this = std::move(copy);
  evidence_.replace_cohorts(cohorts);
  heed_settings();
}

void Patient::heed_settings() {
  pause_ = std::min(pause_, config_->max_pause);
  if (is_paused()) stage_ends_ = stage_began_ + pause_;
  if (config_->failures > 0) return;
  evidence_.clear(*node_);
  pause_ = Duration(0);
  enter(Stage::sound, Time{});
}

Time Patient::next_change() const { return std::min(stage_ends_, review_at_); }

Patient::Urgency Patient::urgency() const {
  if (stage_ != Stage::sound) return Urgency::failing_jobs;
  if (problem_) return Urgency::bad_condition;
  return doubt_ == Doubt::awaiting_word ? Urgency::awaiting_word : Urgency::none;
}

nodedb::Restraint Patient::restraint(bool is_spared, const Runs& runs) const {
  if (!is_spared) return {.is_last_resort = urgency() != Urgency::none || is_accused()};
  if (problem_) {
    return {.is_closed = true, .words = "set aside for the condition " + problem_->type};
  }
  if (is_paused()) {
    return {.is_closed = true, .words = "set aside for failing jobs that do well elsewhere"};
  }
  if (doubt_ == Doubt::awaiting_word) {
    return {.is_closed = true,
            .words = "held back after failures, until it is seen how such jobs do elsewhere"};
  }
  const auto earlier_runs = std::ranges::count_if(node_->runs, [&](Ref ref) {
    return runs[ref].phase != Phase::claim && runs[ref].run.leased_at < stage_began_;
  });
  return {.is_last_resort = doubt_ == Doubt::untested,
          .most_runs = static_cast<std::uint32_t>(earlier_runs) + config_->trial_jobs,
          .words = "on trial after failing jobs, with few at a time"};
}

std::optional<Sickness> Patient::sickness(bool is_spared) const {
  if (urgency() < Urgency::bad_condition) return std::nullopt;
  Sickness sickness;
  if (problem_) {
    sickness.condition = problem_->type;
    sickness.reason = fmt::format("condition {}{}{}", problem_->type,
                                  problem_->message.empty() ? "" : ": ", problem_->message);
  } else {
    sickness.reason = fmt::format("failed {} {} in a row whose like did well on other nodes",
                                  proven_failures_, proven_failures_ == 1 ? "job" : "jobs");
    if (is_on_trial()) sickness.treatment = Sickness::Treatment::on_trial;
    if (is_paused() && is_spared) sickness.trial_at = stage_ends_;
  }
  if (!is_spared) sickness.treatment = Sickness::Treatment::left_in_use;
  return sickness;
}

}  // namespace berth::scheduler
