// A pool's timeline.

#include "berth/v1/timelines.pb.h"
#include "server/api/surveys.h"
#include "server/messages/conversions.h"

namespace berth::server {
namespace {

class TimelineWriter {
 public:
  TimelineWriter(const Timeline& timeline, const Caller& caller)
      : timeline_(timeline), caller_(caller) {}

  [[nodiscard]] v1::Timeline write() const {
    v1::Timeline wire;
    set_time(wire, &v1::Timeline::mutable_now, timeline_.now);
    wire.set_resource(timeline_.resource);
    wire.mutable_resources()->Add(timeline_.resources.begin(), timeline_.resources.end());
    wire.set_capacity(whole(timeline_.capacity));
    wire.set_gets_no_work(timeline_.gets_no_work);
    for (const Timeline::Step& step : timeline_.steps) write(*wire.add_steps(), step);
    for (const Timeline::Running& row : timeline_.running) write(*wire.add_running(), row);
    for (const Timeline::Waiting& row : timeline_.waiting) write(*wire.add_waiting(), row);
    for (const Timeline::Window& row : timeline_.windows) write(*wire.add_windows(), row);
    wire.set_running_left_out(timeline_.running_left_out);
    wire.set_waiting_left_out(timeline_.waiting_left_out);
    return wire;
  }

 private:
  [[nodiscard]] double whole(Wide amount) const {
    return to_whole_units(timeline_.resource, amount);
  }

  // Returns whether it named them.
  template <typename Row>
  bool write_jobs(Row& wire, const Timeline::Jobs& jobs) const {
    wire.set_jobs(jobs.count);
    wire.set_amount(whole(jobs.amount));
    if (!jobs.job_set || !may_see_jobs_of(caller_, jobs.job_set)) return false;
    wire.set_job_id(to_text(jobs.first));
    wire.set_queue(jobs.job_set->queue);
    wire.set_job_set(jobs.job_set->name);
    wire.set_gang(clean_text(jobs.gang));
    return true;
  }

  void write(v1::Timeline::Step& wire, const Timeline::Step& step) const {
    set_time(wire, &v1::Timeline::Step::mutable_at, step.at);
    wire.set_running(whole(step.running));
    wire.set_reserved(whole(step.reserved));
    wire.set_forecast(whole(step.forecast));
    wire.set_closed(whole(step.closed));
  }

  void write(v1::Timeline::Runs& wire, const Timeline::Running& row) const {
    write_jobs(wire, row.jobs);
    wire.set_phase(std::string(run_phase_names.at(static_cast<std::size_t>(row.phase))));
    set_time(wire, &v1::Timeline::Runs::mutable_first_leased, row.first_leased);
    set_time(wire, &v1::Timeline::Runs::mutable_first_end, row.first_end.value_or(Time{}));
    set_time(wire, &v1::Timeline::Runs::mutable_last_end, row.last_end.value_or(Time{}));
    wire.set_is_learned(row.is_learned);
  }

  void write(v1::Timeline::Waiting& wire, const Timeline::Waiting& row) const {
    using Waiting = v1::Timeline::Waiting;
    if (write_jobs(wire, row.jobs)) wire.set_reason(clean_text(row.wait.reason));
    wire.set_code(row.wait.code);
    set_time(wire, &Waiting::mutable_starts, row.wait.estimated_start.value_or(Time{}));
    set_time(wire, &Waiting::mutable_ends, row.ends.value_or(Time{}));
    set_time(wire, &Waiting::mutable_likely_start, row.likely_start.value_or(Time{}));
    wire.set_why_no_start(row.why_no_start);
    wire.set_has_reservation(row.has_reservation);
    wire.set_reserved_nodes(row.reserved_nodes);
    wire.set_is_promise(row.is_promise);
    wire.set_sooner_in(row.sooner_in);
  }

  void write(v1::Timeline::Window& wire, const Timeline::Window& row) const {
    wire.set_name(row.name);
    wire.set_reason(row.reason);
    set_time(wire, &v1::Timeline::Window::mutable_starts, row.from);
    if (row.until != Time::max()) set_time(wire, &v1::Timeline::Window::mutable_ends, row.until);
    wire.set_nodes(row.nodes);
    wire.set_amount(whole(row.amount));
  }

  const Timeline& timeline_;
  const Caller& caller_;
};

// Even its first step may play a forecast, so it takes its turn with the other questions.
Status get_timeline(Services& services, const ExchangePtr& exchange,
                    const v1::TimelineRequest& request) {
  const auto reply = [&services, exchange](const TimelineSurvey& survey) -> Status {
    if (!survey.timeline) return fail(survey.timeline.error());
    v1::Timeline wire = TimelineWriter(*survey.timeline, exchange->caller()).write();
    wire.set_pool(survey.pool);
    BERTH_TRY(services.loop.inspect([&](Ledger& ledger, Time) -> Status {
      for (const std::string& pool : ledger.engine().pools()) wire.add_pools(pool);
      return {};
    }));
    return reply_now(exchange, wire);
  };
  ask(services, exchange,
      advancing(services, TimelineSurvey{request.pool(), request.resource()}, reply));
  return {};
}

}  // namespace

void add_timeline_methods(Router& router) {
  router.add("berth.v1.Timelines.GetTimeline", get_timeline);
}

}  // namespace berth::server
