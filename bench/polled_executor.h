#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "armada/executor_api.pb.h"
#include "client_requests.h"
#include "net/rpc/channel.h"
#include "polled_wire.h"

namespace berth::bench {

// Speaks as Armada's executor does, for pods that succeed at once. A run is listed on its node
// until its reports are acknowledged, and then as unassigned until the server cancels it.
class PollingExecutor {
 public:
  PollingExecutor(const std::string& address, int nodes) : polls_(address), reports_({address}) {
    for (int number = 0; number < nodes; ++number) add_node(fmt::format("node-{}", number));
    poller_ = std::jthread([this](const std::stop_token& stop) { keep_polling(stop); });
    reporter_ = std::jthread([this](const std::stop_token& stop) { keep_reporting(stop); });
  }

  // Takes its nodes away, so that a server that stays up has no rounds to spend on them.
  ~PollingExecutor() {
    poller_ = {};
    reporter_ = {};
    nodes_.clear();
    runs_.clear();
    poll();
  }

 private:
  using Request = executorapi::LeaseRequest;
  using Answer = executorapi::LeaseStreamMessage;
  using Sequence = armadaevents::EventSequence;

  // Always the same, so that a server never waits for the executor of an earlier measurement.
  static constexpr std::string_view name = "polled";
  static constexpr std::string_view pool = "default";
  static constexpr std::string_view node_label = "kubernetes.io/hostname";
  static constexpr std::chrono::milliseconds idle_pause{100};
  static constexpr int most_leases = 10'000;
  // Keeps a call under gRPC's usual 4 MiB.
  static constexpr std::size_t most_runs_reported = 4000;

  struct Node {
    std::string name;
    // Go writes a map's entries in any order, so the polls take these in turn.
    std::array<std::string, 2> encoded;
    // Only while a poll is being written.
    std::string runs;
  };

  struct Pod {
    std::string run_id;
    std::string job_id;
    // The fields that its events' sequence starts with.
    std::string owner;
    const Node* node = nullptr;
  };

  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  template <typename Value>
  using ByText = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

  void add_node(const std::string& node_name) {
    executorapi::NodeInfo node;
    node.set_name(node_name);
    node.set_pool(std::string(pool));
    node.set_node_type("none");
    (*node.mutable_labels())[std::string(node_label)] = node_name;
    const ResourceList room{
        {"cpu", 32'000}, {"memory", 256 * gibibyte}, {"ephemeral-storage", 1024 * gibibyte}};
    spec::set_quantities(*node.mutable_total_resources(), room);
    spec::set_quantities(*node.mutable_allocatable_resources(), room);
    spec::set_quantities(*node.mutable_available_resources(), room);
    const auto with_daemons = [&](const ResourceList& first, const ResourceList& second) {
      std::string use;
      for (const ResourceList& part : {first, second}) {
        executorapi::ComputeResource entry;
        spec::set_quantities(*entry.mutable_resources(), part);
        use += entry.SerializeAsString();
      }
      return node.SerializeAsString() +
             as_field(executorapi::NodeInfo::kNonArmadaAllocatedResourcesFieldNumber,
                      as_field(2, use));
    };
    const ResourceList cpu{{"cpu", 200}};
    const ResourceList memory{{"memory", gibibyte}};
    nodes_by_name_[node_name] = &nodes_.emplace_back(
        Node{node_name, {with_daemons(cpu, memory), with_daemons(memory, cpu)}});
  }

  void keep_polling(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (!poll()) std::this_thread::sleep_for(idle_pause);
    }
  }

  // Whether it gave work.
  bool poll() {
    std::vector<Pod> pods;
    bool complete = false;
    polls_.call("executorapi.ExecutorApi/LeaseJobRuns", listing(), [&](std::string_view message) {
      const Field field = take_field(message);
      if (field.number == Answer::kLeaseFieldNumber) pods.push_back(accept(field.bytes));
      if (field.number == Answer::kCancelRunsFieldNumber) forget(field.bytes);
      complete = field.number == Answer::kEndFieldNumber;
      return true;
    });
    if (!complete) give_up("the server refused a poll; is this its address for executors?");
    const std::lock_guard lock(mutex_);
    std::ranges::move(pods, std::back_inserter(unreported_));
    has_news_.notify_one();
    return !pods.empty();
  }

  std::string listing() {
    std::unique_lock lock(mutex_);
    const std::vector<Pod> reported = std::exchange(reported_, {});
    lock.unlock();
    for (const Pod& pod : reported) {
      if (const auto run = runs_.find(pod.run_id); run != runs_.end()) run->second = nullptr;
    }

    Request head;
    head.set_executor_id(std::string(name));
    head.set_pool(std::string(pool));
    head.set_max_jobs_to_lease(most_leases);
    std::string request = head.SerializeAsString();
    // A map's entry has its key in field 1, and its value in field 2.
    const std::string succeeded{2 << 3, api::SUCCEEDED};
    for (const auto& [run_id, node] : runs_) {
      if (node == nullptr) {
        put_field(request, Request::kUnassignedJobRunIdsFieldNumber, run_id);
      } else {
        put_field(node->runs, executorapi::NodeInfo::kRunIdsByStateFieldNumber, as_field(1, run_id),
                  succeeded);
      }
    }
    for (Node& node : nodes_) {
      put_field(request, Request::kNodesFieldNumber, node.encoded.at(listings_ % 2), node.runs);
      node.runs.clear();
    }
    ++listings_;
    return request;
  }

  Pod accept(std::string_view lease) {
    using Lease = executorapi::JobRunLease;
    const std::string_view job = find_field(lease, Lease::kJobFieldNumber);
    Node& node = node_of(job);
    Pod pod{.run_id = std::string(find_field(lease, Lease::kJobRunIdFieldNumber)),
            .job_id = std::string(find_field(job, armadaevents::SubmitJob::kJobIdFieldNumber)),
            .node = &node};
    for (const auto& [to, from] :
         {std::pair<int, int>{Sequence::kQueueFieldNumber, Lease::kQueueFieldNumber},
          {Sequence::kJobSetNameFieldNumber, Lease::kJobsetFieldNumber},
          {Sequence::kUserIdFieldNumber, Lease::kUserFieldNumber}}) {
      put_field(pod.owner, to, find_field(lease, from));
    }
    if (!runs_.emplace(pod.run_id, &node).second) give_up("run {} came twice", pod.run_id);
    return pod;
  }

  Node& node_of(std::string_view job) {
    std::string_view pod = find_field(job, armadaevents::SubmitJob::kMainObjectFieldNumber,
                                      armadaevents::KubernetesMainObject::kPodSpecFieldNumber,
                                      armadaevents::PodSpecWithAvoidList::kPodSpecFieldNumber);
    while (!pod.empty()) {
      const Field field = take_field(pod);
      if (field.number != k8s::io::api::core::v1::PodSpec::kNodeSelectorFieldNumber) continue;
      if (find_field(field.bytes, 1) != node_label) continue;
      const auto node = nodes_by_name_.find(find_field(field.bytes, 2));
      if (node != nodes_by_name_.end()) return *node->second;
    }
    give_up("a lease selects none of the executor's nodes by {}", node_label);
  }

  void forget(std::string_view run_ids) {
    while (!run_ids.empty()) {
      const auto run = runs_.find(take_field(run_ids).bytes);
      if (run != runs_.end()) runs_.erase(run);
    }
  }

  // One call at a time, while the polls go on.
  void keep_reporting(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (has_news_.wait(lock, stop, [&] { return !unreported_.empty(); })) {
      const auto end = unreported_.begin() + std::min(unreported_.size(), most_runs_reported);
      std::vector<Pod> pods(std::move_iterator(unreported_.begin()), std::move_iterator(end));
      unreported_.erase(unreported_.begin(), end);
      lock.unlock();
      const auto reply = reports_.call<Empty>("executorapi.ExecutorApi/ReportEvents", events(pods));
      if (!reply) give_up("the server refused a report: {}", reply.error().message);
      lock.lock();
      std::ranges::move(pods, std::back_inserter(reported_));
    }
  }

  // A sequence for each job set.
  Empty events(const std::vector<Pod>& pods) {
    Sequence::Event stamp;
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    stamp.mutable_created()->set_seconds(now / std::chrono::seconds(1));
    stamp.mutable_created()->set_nanos(now / std::chrono::nanoseconds(1) % 1'000'000'000);
    const std::string created = stamp.SerializeAsString();

    std::map<std::string_view, std::string> sequences;
    for (const Pod& pod : pods) {
      put_events(sequences.try_emplace(pod.owner, pod.owner).first->second, pod, created);
    }
    Empty list;
    for (auto& [owner, sequence] : sequences) {
      *Empty::GetReflection()->MutableUnknownFields(&list)->AddLengthDelimited(
          executorapi::EventList::kEventsFieldNumber) = std::move(sequence);
    }
    return list;
  }

  void put_events(std::string& sequence, const Pod& pod, std::string_view created) {
    using Meta = armadaevents::ObjectMeta;
    using Info = armadaevents::KubernetesResourceInfo;
    // The three events number their fields alike.
    using Phase = armadaevents::JobRunRunning;
    const std::string meta =
        as_field(Info::kObjectMetaFieldNumber, as_field(Meta::kExecutorIdFieldNumber, name),
                 as_field(Meta::kNamespaceFieldNumber, "default"),
                 as_field(Meta::kNameFieldNumber, "armada-", pod.job_id, "-0"),
                 as_field(Meta::kKubernetesIdFieldNumber, new_uid()));
    const std::string unbound = as_field(Info::kPodInfoFieldNumber, "");
    const std::string bound =
        as_field(Info::kPodInfoFieldNumber,
                 as_field(armadaevents::PodInfo::kNodeNameFieldNumber, pod.node->name));
    std::string ids = as_field(Phase::kJobIdFieldNumber, pod.job_id);
    put_field(ids, Phase::kRunIdFieldNumber, pod.run_id);
    const std::string in_pool = as_field(Phase::kPoolFieldNumber, pool);

    const auto put = [&](int kind, std::string_view place, std::string_view rest) {
      const std::string info = as_field(Phase::kResourceInfosFieldNumber, meta, place);
      put_field(sequence, Sequence::kEventsFieldNumber, as_field(kind, info, ids, rest), created);
    };
    put(Sequence::Event::kJobRunAssignedFieldNumber, unbound, in_pool);
    put(Sequence::Event::kJobRunRunningFieldNumber, bound, in_pool);
    put(Sequence::Event::kJobRunSucceededFieldNumber, bound, "");
  }

  // Random, as Kubernetes's are, so that it costs a server as much to store.
  std::string new_uid() {
    std::string uid = fmt::format("{:016x}{:016x}", random_(), random_());
    for (const int place : {8, 13, 18, 23}) uid.insert(place, 1, '-');
    return uid;
  }

  // The poller's. A run that has been reported has no node.
  StreamReader polls_;
  std::deque<Node> nodes_;
  ByText<Node*> nodes_by_name_;
  ByText<Node*> runs_;
  std::size_t listings_ = 0;

  // The reporter's.
  net::Channel reports_;
  std::mt19937_64 random_{std::random_device()()};

  std::mutex mutex_;
  std::condition_variable_any has_news_;
  std::deque<Pod> unreported_;
  std::vector<Pod> reported_;

  std::jthread poller_;
  std::jthread reporter_;
};

}  // namespace berth::bench
