#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/health_record.h"
#include "scheduler/health/evidence.h"

namespace berth::scheduler {

// A node that has failed a job or had a bad condition, and where it stands.
//
//   sound ──its failures are proven──▶ paused ──the pause ends──▶ on trial ──a success──▶ sound
//                                         ▲────────one more proven failure──────┘
class Patient {
 public:
  // Who is restrained first, where a pool has too many.
  enum class Urgency : std::uint8_t { none, awaiting_word, bad_condition, failing_jobs };

  Patient(Node& node, const NodeHealthConfig& config) : node_(&node), config_(&config) {}

  [[nodiscard]] Node& node() const { return *node_; }
  [[nodiscard]] Evidence& evidence() { return evidence_; }

  // Returns whether a diagnosis is called for.
  bool note_failure(const CohortPtr& cohort, const Allocation& run, Time ended, Time now);
  void note_success(const Run& run, Time now);
  void note_problems(std::span<const NodeProblem> problems, Time now);
  void follow(const Diagnosis& diagnosis, Time now);
  void follow_time(Time now);
  // Its present conditions are overlooked until they clear.
  void forgive(std::span<const NodeProblem> problems);

  // Nothing if there is nothing to remember.
  [[nodiscard]] std::optional<HealthRecord> record() const;
  // Both are for a patient without evidence, and heed settings that have changed meanwhile.
  void recall(const HealthRecord& record, Time now);
  void take_over_from(const Patient& earlier, CohortCopies& cohorts);

  // Whether a diagnosis could change anything without another failure here.
  [[nodiscard]] bool is_accused() const { return stage_ == Stage::paused || doubt_ != Doubt::none; }
  [[nodiscard]] bool is_paused() const { return stage_ == Stage::paused; }
  [[nodiscard]] bool is_on_trial() const { return stage_ == Stage::on_trial; }
  [[nodiscard]] bool has_problems() const { return problem_ || !overlooked_.empty(); }
  // Time::max() if it waits for no time.
  [[nodiscard]] Time next_change() const;
  [[nodiscard]] Urgency urgency() const;
  [[nodiscard]] Time sick_since() const { return sick_since_; }

  // Both take whether its pool can spare it.
  [[nodiscard]] nodedb::Restraint restraint(bool is_spared, const Runs& runs) const;
  [[nodiscard]] std::optional<Sickness> sickness(bool is_spared) const;

 private:
  using Stage = HealthRecord::Stage;
  enum class Doubt : std::uint8_t {
    none,
    // Jobs go elsewhere if they can, which shows how they fare there.
    untested,
    // It takes no job until runs elsewhere have lasted long enough to tell. A node that fails jobs
    // at once could otherwise empty the queue meanwhile.
    awaiting_word,
  };

  [[nodiscard]] double failures_needed() const { return is_on_trial() ? 1 : config_->failures; }
  void begin_pause(std::uint32_t failures, Time now);
  void enter(Stage stage, Time now, Duration length = {});
  void heed_settings();

  Node* node_;
  const NodeHealthConfig* config_;
  Evidence evidence_;
  Time last_failure_;

  Stage stage_ = Stage::sound;
  Time stage_began_;
  Time stage_ends_ = Time::max();
  Time sick_since_;
  // The latest, and how many failures have led to it.
  Duration pause_{0};
  std::uint32_t proven_failures_ = 0;
  // What led to its pause was not stored, so nothing can refute that.
  bool has_lost_evidence_ = false;

  Doubt doubt_ = Doubt::none;
  Time review_at_ = Time::max();

  std::optional<NodeProblem> problem_;
  std::vector<std::string> overlooked_;
};

}  // namespace berth::scheduler
