#include "scheduler/health/cohort.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

// Reports of runs that end together may come this far apart.
constexpr Duration least_telling_length = std::chrono::seconds(5);
constexpr int telling_factor = 10;
// Runs that are leased, or jobs that are submitted, within this of each other belong together.
constexpr Duration same_moment = std::chrono::minutes(1);
// More in a row than this say something of the node, and not of the cohort.
constexpr std::uint32_t most_strays_in_a_row = 4;
constexpr double remembered_runs = 1000;
constexpr std::size_t remembered_cohorts = 4096;
constexpr int neighbours_each_way = 128;
constexpr int fellows_each_way = 4;

}  // namespace

void Streak::add(const Run& run, Time ended) {
  first_lease = failures == 0 ? run.leased_at : std::min(first_lease, run.leased_at);
  submitted = run.job.made_at();
  lengths.at(failures++ % lengths.size()) =
      run.started_at == Time{} ? Duration(0) : ended - run.started_at;
}

Duration Streak::telling_length() const {
  return std::max(least_telling_length, telling_factor * std::ranges::max(lengths));
}

Cohort::Sighting* Cohort::find(const Node& node) {
  const auto found = std::ranges::find(sightings_, node.id, &Sighting::node);
  return found == sightings_.end() ? nullptr : &*found;
}

Cohort::Sighting& Cohort::find_or_make(const Node& node, Time now) {
  Sighting* sighting = find(node);
  if (sighting == nullptr) {
    sighting = sightings_.size() < most_sightings
                   ? &sightings_.emplace_back()
                   : &*std::ranges::min_element(sightings_, {}, &Sighting::seen);
    count_strays(*sighting);
    *sighting = {.node = node.id};
  }
  sighting->seen = now;
  return *sighting;
}

void Cohort::count_strays(Sighting& sighting) {
  stray_failures_ += std::min(std::exchange(sighting.failures, 0), most_strays_in_a_row);
  if (stray_failures_ + successes_ < remembered_runs) return;
  stray_failures_ /= 2;
  successes_ /= 2;
}

void Cohort::note_failure(const Allocation& run, Time now) {
  Sighting& sighting = find_or_make(*run.node, now);
  ++sighting.failures;
  sighting.failure_leased = std::max(sighting.failure_leased, run.run.leased_at);
  sighting.failed = now;
}

void Cohort::note_success(const Allocation& run, Time now) {
  Sighting& sighting = find_or_make(*run.node, now);
  count_strays(sighting);
  ++successes_;
  sighting.success_submitted = run.run.job.made_at();
  sighting.success_leased = std::max(sighting.success_leased, run.run.leased_at);
  sighting.succeeded = now;
}

// A run that may yet fail must not push out word of one that has.
void Cohort::note_live(const Allocation& run, Runs& runs, Time now) {
  const auto is_fresh = [&](const Sighting& each) { return now - each.seen < same_moment; };
  if (find(*run.node) == nullptr && sightings_.size() == most_sightings &&
      std::ranges::all_of(sightings_, is_fresh)) {
    return;
  }
  Sighting& sighting = find_or_make(*run.node, now);
  const Allocation* known = runs.find(sighting.live);
  if (known == nullptr || known->phase != Phase::live ||
      (known->run.leased_at < sighting.failure_leased &&
       known->run.leased_at < run.run.leased_at)) {
    sighting.live = run.run.id;
  }
}

Testimony Cohort::testify(const Node& accused_node, const Streak& streak, Runs& runs,
                          const Capacity& capacity) const {
  Testimony testimony{.failures = stray_failures_, .successes = successes_};
  for (const Sighting& sighting : sightings_) {
    if (sighting.node == accused_node.id) continue;
    const Allocation* live = runs.find(sighting.live);
    const bool is_heard_of = live != nullptr && live->phase == Phase::live &&
                             capacity.executor(*live->node->cluster).connected &&
                             !live->node->cluster->silent;
    hear(sighting, is_heard_of ? live : nullptr, streak, capacity.now(), testimony);
  }
  return testimony;
}

// On a node that has failed one meanwhile, only a run that began no sooner counts as doing well.
void Cohort::hear(const Sighting& sighting, const Allocation* live, const Streak& streak, Time now,
                  Testimony& testimony) {
  const bool has_failed = sighting.failed >= streak.first_lease;
  const Time lately = has_failed ? sighting.failure_leased : streak.first_lease - same_moment;
  const auto counts = [&](Time leased, Time submitted) {
    return leased >= lately ||
           (!has_failed && std::chrono::abs(submitted - streak.submitted) <= same_moment);
  };
  const auto speak_for = [&](Time leased) {
    ++(leased >= lately ? testimony.well : testimony.well_earlier);
    if (has_failed) testimony.failures += sighting.failures;
  };
  if (sighting.succeeded >= streak.first_lease &&
      counts(sighting.success_leased, sighting.success_submitted)) {
    return speak_for(sighting.success_leased);
  }
  if (live != nullptr && counts(live->run.leased_at, live->run.job.made_at())) {
    const Time started = live->run.started_at == Time{} ? now : live->run.started_at;
    const Time tells_at = started + streak.telling_length();
    if (tells_at <= now) {
      ++testimony.successes;
      return speak_for(live->run.leased_at);
    }
    if (!has_failed || sighting.failures == 1) {
      ++testimony.awaited;
      testimony.failures += has_failed ? 1 : 0;
      testimony.review_at = std::min(testimony.review_at, tells_at);
      return;
    }
  }
  if (!has_failed) return;
  ++testimony.failing;
  testimony.failed_once += sighting.failures <= 1 ? 1 : 0;
  ++testimony.failures;
}

Cohort Cohort::carried_over(const Counterparts& same) const {
  Cohort copy;
  copy.stray_failures_ = stray_failures_;
  copy.successes_ = successes_;
  for (Sighting sighting : sightings_) {
    const Node* node = same.node(sighting.node);
    // One that has gone still bears witness.
    sighting.node = node == nullptr ? UINT32_MAX : node->id;
    copy.sightings_.push_back(sighting);
  }
  return copy;
}

CohortPtr CohortCopies::of(const CohortPtr& earlier) {
  CohortPtr& copy = copies_[earlier.get()];
  if (!copy) copy = std::make_shared<Cohort>(earlier->carried_over(same_));
  return copy;
}

void Cohorts::take_over_from(const Cohorts& earlier, const Counterparts& same,
                             CohortCopies& copies) {
  for (const auto& [likeness, cohort] : earlier.cohorts_) {
    const Ref array = same.array(likeness.array);
    const bool has_ended = array == no_ref && likeness.array != no_ref;
    if (has_ended) continue;
    cohorts_[Likeness{likeness.job_set, same.user(likeness.owner), array, likeness.key}] =
        copies.of(cohort);
  }
  kept_by_last_sweep_ = earlier.kept_by_last_sweep_;
}

CohortPtr Cohorts::find(const Job& job) const {
  if (cohorts_.empty()) return nullptr;
  const auto found = cohorts_.find(likeness_of(job));
  return found == cohorts_.end() ? nullptr : found->second;
}

CohortPtr Cohorts::find_or_make(const Job& job) {
  if (cohorts_.size() >= remembered_cohorts + 2 * kept_by_last_sweep_) {
    absl::erase_if(cohorts_, [](const auto& entry) { return entry.second.use_count() == 1; });
    kept_by_last_sweep_ = cohorts_.size();
  }
  CohortPtr& cohort = cohorts_[likeness_of(job)];
  if (!cohort) cohort = std::make_shared<Cohort>();
  return cohort;
}

// A job set lists its live jobs as they came, so those beside one that ran are likely to run too.
// That spares every run that starts an entry in an index.
void Cohorts::look_around(const Job& job, Cohort& cohort, Time now) {
  const Node* const own = runs_[job.run].node;
  for (const auto way : {&Job::previous_in_set, &Job::next_in_set}) {
    const Node* last_shown = own;
    int shown = 0;
    Ref next = job.*way;
    for (int steps = 0; next != no_ref && steps < neighbours_each_way && shown < fellows_each_way;
         ++steps) {
      const Job& other = jobs_[next];
      next = other.*way;
      work_.add();
      if (other.run == no_ref || other.key != job.key || other.owner != job.owner ||
          other.array != job.array || (job.gang != no_ref && other.gang == job.gang)) {
        continue;
      }
      const Allocation& run = runs_[other.run];
      if (run.phase != Phase::live || run.node == own || run.node == last_shown) continue;
      cohort.note_live(run, runs_, now);
      last_shown = run.node;
      ++shown;
    }
  }
}

}  // namespace berth::scheduler
