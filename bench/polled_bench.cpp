// One client and one polling executor, for any server that speaks Armada's API. polled.py drives
// it. Arguments: the address for clients, the address for executors, and a JSON file of options.
// Once warm it prints a line and waits for one. Then it runs the jobs, and prints their time.

#include <ctime>
#include <iostream>

#include "armada/event.pb.h"
#include "os/files.h"
#include "polled_executor.h"

namespace berth::bench {
namespace {

// Reads one job set's events, and notes how its jobs end.
class Watcher {
 public:
  Watcher(const std::string& address, const std::string& queue, const std::string& job_set)
      : events_(address) {
    request_.set_queue(queue);
    request_.set_id(job_set);
  }

  // Returns early if a job fails.
  void wait_for(std::size_t count) {
    read(true, [&] { return succeeded.size() < count && failure.empty(); });
    if (succeeded.size() < count && failure.empty()) {
      give_up("the server ended the events of job set {} early", request_.id());
    }
  }

  void read_the_rest() {
    read(false, [] { return true; });
  }

  std::vector<std::string> succeeded;
  std::string failure;

 private:
  template <typename WantsMore>
  void read(bool watch, const WantsMore& wants_more) {
    using Message = api::EventStreamMessage;
    request_.set_watch(watch);
    events_.call("api.Event/GetJobSetEvents", request_.SerializeAsString(), [&](auto message) {
      note(find_field(message, Message::kMessageFieldNumber));
      if (wants_more()) return true;
      request_.set_from_message_id(std::string(find_field(message, Message::kIdFieldNumber)));
      return false;
    });
  }

  void note(std::string_view message) {
    if (message.empty()) return;
    const Field event = take_field(message);
    if (event.number == api::EventMessage::kSucceededFieldNumber) {
      succeeded.emplace_back(find_field(event.bytes, api::JobSucceededEvent::kJobIdFieldNumber));
    } else if (event.number == api::EventMessage::kFailedFieldNumber) {
      failure = fmt::format("a job failed: {}",
                            find_field(event.bytes, api::JobFailedEvent::kReasonFieldNumber));
    }
  }

  StreamReader events_;
  api::JobSetRequest request_;
};

// Jobs in job sets of their own, which take turns by request.
class Load {
 public:
  Load(const std::string& address, Json options, std::string_view name, int count) {
    const std::string queue = options.at("queues").at(0);
    const int batch = std::min(count, options.at("batch").get<int>());
    const int job_sets = std::min(count / batch, options.at("job_sets").get<int>());
    const auto job_set = [&](int index) {
      return fmt::format("{}-{}-{}", queue, name, index % job_sets);
    };
    options["batch"] = batch;
    for (int index = 0; index < job_sets; ++index) {
      watchers_.emplace_back(address, queue, job_set(index));
    }
    counts_.resize(job_sets);
    for (int index = 0; index < count / batch; ++index) {
      options["job_set"] = job_set(index);
      api::JobSubmitRequest request = make_request(options, index);
      for (auto& item : *request.mutable_job_request_items()) item.set_namespace_("default");
      requests_.push_back(encoded(request));
      counts_[index % job_sets] += batch;
    }
  }

  // Sends one request at a time, and returns with the last job's event.
  Status run(const net::Channel& channel) {
    std::vector<std::jthread> readers;
    for (std::size_t index = 0; index < requests_.size(); ++index) {
      auto reply = channel.call<api::JobSubmitResponse>(submit_jobs, requests_[index]);
      if (!reply && index == 0) return fail(reply.error());
      if (!reply) give_up("the server refused a submission: {}", reply.error().message);
      replies_.push_back(std::move(*reply));
      if (index >= watchers_.size()) continue;
      readers.emplace_back([this, index] { watchers_[index].wait_for(counts_[index]); });
    }
    readers.clear();
    for (const Watcher& watcher : watchers_) {
      if (!watcher.failure.empty()) return fail(ErrorCode::internal, "{}", watcher.failure);
    }
    return {};
  }

  void check_that_each_succeeded_once() {
    std::vector<std::string> submitted;
    for (const api::JobSubmitResponse& reply : replies_) {
      for (const auto& item : reply.job_response_items()) submitted.push_back(item.job_id());
    }
    std::vector<std::string> succeeded;
    for (Watcher& watcher : watchers_) {
      watcher.read_the_rest();
      if (!watcher.failure.empty()) give_up("{}", watcher.failure);
      std::ranges::move(watcher.succeeded, std::back_inserter(succeeded));
    }
    std::ranges::sort(submitted);
    std::ranges::sort(succeeded);
    if (succeeded != submitted || std::ranges::adjacent_find(succeeded) != succeeded.end()) {
      give_up("the {} successes are not one for each of the {} jobs", succeeded.size(),
              submitted.size());
    }
  }

 private:
  std::vector<Empty> requests_;
  std::vector<api::JobSubmitResponse> replies_;
  std::deque<Watcher> watchers_;
  std::vector<std::size_t> counts_;
};

void create_queue(const net::Channel& channel, const std::string& name) {
  api::Queue queue;
  queue.set_name(name);
  queue.set_priority_factor(1);
  const auto reply = channel.call<Empty>("api.Submit/CreateQueue", queue, std::chrono::seconds(10));
  if (!reply) give_up("cannot create a queue: {}", reply.error().message);
}

// Armada refuses or fails jobs until its caches have the new queue and nodes.
void wait_until_a_job_runs(const net::Channel& channel, const Json& options) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(90);
  for (int attempt = 0;; ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    const Status ran =
        Load(channel.address(), options, fmt::format("first{}", attempt), 1).run(channel);
    if (ran) return;
    if (std::chrono::steady_clock::now() > deadline) give_up("{}", ran.error().message);
  }
}

void measure(const std::string& address, const std::string& executors, const Json& options) {
  const net::Channel channel({address});
  const auto run = [&](Load& load) {
    if (const Status ran = load.run(channel); !ran) give_up("{}", ran.error().message);
  };
  create_queue(channel, options.at("queues").at(0));
  const PollingExecutor executor(executors, options.at("nodes"));
  wait_until_a_job_runs(channel, options);
  Load warm_up(address, options, "warm", options.at("warm_up"));
  run(warm_up);
  Load load(address, options, "load", options.at("count"));
  std::cout << "warm\n" << std::flush;
  std::cin.get();

  const std::clock_t began = std::clock();
  const double seconds = seconds_of([&] { run(load); });
  const double own_seconds = static_cast<double>(std::clock() - began) / CLOCKS_PER_SEC;
  std::cout << Json{{"seconds", seconds}, {"cpu_seconds", own_seconds}} << '\n' << std::flush;
  // The caller reads the server's processor time meanwhile.
  std::cin.get();
  load.check_that_each_succeeded_once();
}

}  // namespace
}  // namespace berth::bench

int main(int argc, char** argv) {
  using namespace berth::bench;
  BERTH_CHECK(argc == 4);
  measure(argv[1], argv[2], Json::parse(berth::os::read_file(argv[3]).value()));
}
