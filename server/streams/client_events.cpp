#include "server/streams/client_events.h"

#include "spec/jobs/item_scratch.h"
#include "store/schema/codec.h"

namespace berth::server {
namespace {

// Writes one stored event into the client's message of its kind.
class EventWriter {
 public:
  EventWriter(const storage::Event& stored, const JobSet& job_set)
      : stored_(stored), job_set_(job_set) {}

  void write_submitted(api::EventMessage& message, api::JobSubmitRequestItem& item,
                       const spec::Submitter& submitter) const {
    spec::write_job(*about_job(message.mutable_submitted()).mutable_job(), item, job(), job_set_,
                    submitter);
  }

  // The message may hold an earlier event of the same kind.
  Status write(api::EventMessage& message) const {
    switch (stored_.kind()) {
      case storage::Event::SUBMITTED:
        about_job(message.mutable_queued());
        break;
      case storage::Event::LEASED:
        about_job(message.mutable_leased()).set_cluster_id(stored_.executor());
        message.mutable_leased()->set_pool(stored_.pool());
        break;
      case storage::Event::PENDING:
        about_pod(message.mutable_pending()).set_pool(stored_.pool());
        break;
      case storage::Event::RUNNING:
        about_pod(message.mutable_running()).set_pool(stored_.pool());
        break;
      case storage::Event::SUCCEEDED:
        about_pod(message.mutable_succeeded());
        break;
      case storage::Event::FAILED:
        write_failed(about_pod(message.mutable_failed()));
        break;
      case storage::Event::LEASE_RETURNED:
        write_returned(about_job(message.mutable_lease_returned()));
        break;
      case storage::Event::LEASE_EXPIRED:
        about_job(message.mutable_lease_expired());
        break;
      case storage::Event::CANCELLING:
        on_request(message.mutable_cancelling()).set_reason(stored_.reason());
        break;
      case storage::Event::CANCELLED:
        on_request(message.mutable_cancelled()).set_reason(stored_.reason());
        break;
      case storage::Event::PREEMPTING:
        on_request(message.mutable_preempting()).set_reason(stored_.reason());
        break;
      case storage::Event::PREEMPTED:
        write_preempted(on_request(message.mutable_preempted()));
        break;
      case storage::Event::REPRIORITIZING:
        on_request(message.mutable_reprioritizing()).set_new_priority(stored_.new_priority());
        break;
      case storage::Event::REPRIORITIZED:
        on_request(message.mutable_reprioritized()).set_new_priority(stored_.new_priority());
        break;
      case storage::Event::VERBATIM:
        return store::parse(stored_.message(), message);
      default:
        break;  // From a later release.
    }
    return {};
  }

 private:
  [[nodiscard]] JobId job() const { return {stored_.job_high(), stored_.job_low()}; }

  template <typename Event>
  Event& about_job(Event* event) const {
    event->Clear();
    name_job(*event, job(), job_set_, Time(Duration(stored_.unix_millis())));
    return *event;
  }

  template <typename Event>
  Event& about_pod(Event* event) const {
    about_job(event).set_kubernetes_id(stored_.pod_uid());
    if (!stored_.executor().empty()) {
      name_pod(*event, {stored_.executor(), stored_.node()}, stored_.pod_namespace());
    }
    return *event;
  }

  template <typename Event>
  Event& on_request(Event* event) const {
    about_job(event).set_requestor(stored_.requestor());
    return *event;
  }

  void write_failed(api::JobFailedEvent& event) const {
    const v1::Failure& failure = stored_.failure();
    event.set_reason(failure.message());
    event.set_cause(failure.cause());
    event.set_failure_category(failure.category());
    event.set_failure_subcategory(failure.subcategory());
    event.set_retryable(stored_.retryable());
    *event.mutable_container_statuses() = failure.containers();
    for (const api::ContainerStatus& container : failure.containers()) {
      (*event.mutable_exit_codes())[container.name()] = container.exitcode();
    }
  }

  void write_returned(api::JobLeaseReturnedEvent& event) const {
    event.set_cluster_id(stored_.executor());
    event.set_reason(stored_.failure().message());
    event.set_kubernetes_id(stored_.pod_uid());
    event.set_run_attempted(stored_.attempted());
  }

  void write_preempted(api::JobPreemptedEvent& event) const {
    event.set_cluster_id(stored_.executor());
    event.set_run_id(stored_.run_id());
    event.set_reason(stored_.has_failure() ? stored_.failure().message() : stored_.reason());
    event.set_preempting_job_id(stored_.preempted_for());
  }

  const storage::Event& stored_;
  const JobSet& job_set_;
};

}  // namespace

std::size_t count_client_events(const storage::EventPack& pack) {
  return pack.events_size() +
         std::ranges::count(pack.events(), storage::Event::SUBMITTED, &storage::Event::kind);
}

Status write_client_events(const storage::EventPack& pack, const JobSet& job_set,
                           store::SpecReader& specs, const EventTaker& take) {
  // One message for each kind, so that its strings keep their room from one event to the next.
  std::map<storage::Event::Kind, api::EventStreamMessage> messages;
  std::vector<std::pair<std::size_t, const storage::Event*>> submitted;
  std::vector<SpecId> ids;
  std::size_t index = 0;
  for (const storage::Event& stored : pack.events()) {
    if (stored.kind() == storage::Event::SUBMITTED) {
      submitted.emplace_back(index++, &stored);
      ids.push_back(SpecId{stored.spec()});
    }
    api::EventStreamMessage& message = messages[stored.kind()];
    BERTH_TRY(EventWriter(stored, job_set).write(*message.mutable_message()));
    take(index++, message);
  }
  return specs.visit_kept(ids, [&](std::size_t place, auto& item, const auto& submitter) {
    auto& message = spec::message_beside<api::EventStreamMessage>(item);
    EventWriter(*submitted[place].second, job_set)
        .write_submitted(*message.mutable_message(), item, submitter);
    take(submitted[place].first, message);
  });
}

}  // namespace berth::server
