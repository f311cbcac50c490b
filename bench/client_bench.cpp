// A gRPC client that costs the shared cores as little as it can. deployment.py drives it.
// Arguments: `submit`, `pools`, `empty` or `probe`; the server's address; and a JSON file of
// options.

#include <poll.h>

#include <atomic>
#include <thread>

#include "berth/v1/executors.pb.h"
#include "berth/v1/pools.pb.h"
#include "client_requests.h"
#include "net/rpc/channel.h"
#include "os/files.h"
#include "spec/wire/wire_values.h"

namespace berth::bench {
namespace {

// Sends the requests from several clients, each on a connection of its own.
template <typename Response, typename Check>
double seconds_to_send(const std::string& address, const Json& options, std::string_view method,
                       const std::vector<Empty>& requests, const Check& check) {
  std::atomic<std::size_t> taken = 0;
  return seconds_of([&] {
    std::vector<std::jthread> clients(options.at("clients").get<std::size_t>());
    for (std::jthread& client : clients) {
      client = std::jthread([&] {
        const net::Channel channel({address});
        for (std::size_t index = taken++; index < requests.size(); index = taken++) {
          auto response = channel.call<Response>(method, requests[index]);
          // gRPC 1.51 can lose connect's errno when many threads dial at once.
          if (!response && response.error().message.starts_with("cannot reach")) {
            std::this_thread::sleep_for(std::chrono::milliseconds(60));
            response = channel.call<Response>(method, requests[index]);
          }
          if (!response) fmt::print(stderr, "{}\n", response.error().message);
          BERTH_CHECK(response && check(*response));
        }
      });
    }
  });
}

Json submit(const std::string& address, const Json& options) {
  const int batch = options.at("batch");
  std::vector<Empty> requests;
  for (int index = 0; index < options.at("count").get<int>() / batch; ++index) {
    requests.push_back(encoded(make_request(options, index)));
  }
  const auto has_all_ids = [&](const api::JobSubmitResponse& response) {
    return response.job_response_items_size() == batch;
  };
  return {{"seconds", seconds_to_send<api::JobSubmitResponse>(address, options, submit_jobs,
                                                              requests, has_all_ids)}};
}

// It must be in one of two zones, and off ten nodes that depend on its key.
void add_affinity(api::JobSubmitRequestItem& item, std::int64_t key) {
  auto& term = *item.mutable_pod_spec()
                    ->mutable_affinity()
                    ->mutable_nodeaffinity()
                    ->mutable_requiredduringschedulingignoredduringexecution()
                    ->add_nodeselectorterms();
  auto& zones = *term.add_matchexpressions();
  zones.set_key("zone");
  zones.set_operator_("In");
  for (const std::int64_t zone : {key % 8, (key + 1) % 8}) zones.add_values(std::to_string(zone));
  auto& hosts = *term.add_matchexpressions();
  hosts.set_key("kubernetes.io/hostname");
  hosts.set_operator_("NotIn");
  for (int host = 0; host < 10; ++host) hosts.add_values(fmt::format("node-{}", key + 97 * host));
}

// Each call asks about `batch` jobs. With `gangs`, they are one gang that has affinities.
Json ask_for_pools(const std::string& address, const Json& options) {
  const int batch = options.at("batch");
  const std::int64_t first_key = options.value("first_key", 0);
  const auto keys = options.at("keys").get<std::int64_t>();
  std::vector<Empty> requests;
  for (int index = 0; index < options.at("count").get<int>() / batch; ++index) {
    v1::AssignPoolsRequest request;
    for (int member = 0; member < batch; ++member) {
      api::JobSubmitRequestItem& item = *request.add_jobs();
      if (!options.value("gangs", false)) {
        fill_job(item, options, index * batch + member);
        continue;
      }
      fill_job(item, options, 0);
      add_affinity(item, first_key + index % keys);
      auto& annotations = *item.mutable_annotations();
      annotations["armadaproject.io/gangId"] = "asked";
      annotations["armadaproject.io/gangCardinality"] = std::to_string(batch);
      annotations["armadaproject.io/gangNodeUniformityLabel"] = "rack";
    }
    requests.push_back(encoded(request));
  }
  const auto all_have_pools = [&](const v1::AssignPoolsResponse& response) {
    const auto has_a_pool = [](const auto& assignment) { return assignment.pools_size() > 0; };
    return std::ranges::count_if(response.assignments(), has_a_pool) == batch;
  };
  return {
      {"seconds", seconds_to_send<v1::AssignPoolsResponse>(
                      address, options, "berth.v1.Pools/AssignPools", requests, all_have_pools)}};
}

// gRPC answers its health check itself, so none of the server's own code runs.
Json call_for_nothing(const std::string& address, const Json& options) {
  const std::vector<Empty> requests(options.at("count").get<std::size_t>());
  const auto has_a_status = [](const Empty& response) { return response.ByteSizeLong() > 0; };
  return {{"seconds", seconds_to_send<Empty>(address, options, "grpc.health.v1.Health/Check",
                                             requests, has_a_status)}};
}

// An executor with one node that only its own jobs fit, so that it can time their leases.
class Probe {
 public:
  explicit Probe(const std::string& address)
      : channel_({address}), stream_(channel_.open("berth.v1.Executors/Connect").value()) {
    v1::ExecutorMessage message;
    message.mutable_hello()->set_name("probe");
    message.mutable_hello()->set_instance(1);
    message.mutable_hello()->add_namespaces("probe");
    send(message);
    message.mutable_nodes()->set_complete(true);
    executorapi::NodeInfo& node = *message.mutable_nodes()->add_changed();
    node.set_name("probe");
    const ResourceList room{{"cpu", 8000}, {"memory", 64 * gibibyte}};
    spec::set_quantities(*node.mutable_total_resources(), room);
    spec::set_quantities(*node.mutable_allocatable_resources(), room);
    send(message);
    message.mutable_runs();
    send(message);
    acknowledged({});
  }

  void run_one_job(api::JobSubmitRequest request) {
    request.mutable_job_request_items(0)->set_namespace_("probe");
    v1::ServerMessage order;
    const double submit = seconds_of(
        [&] { BERTH_CHECK(channel_.call<api::JobSubmitResponse>(submit_jobs, request)); });
    submits_.push_back(submit);
    leases_.push_back(submit + seconds_of([&] { BERTH_CHECK(stream_->read(order)); }));
    BERTH_CHECK(order.leases().leases_size() == 1);

    const std::string& run_id = order.leases().leases(0).lease().job_run_id();
    v1::ExecutorMessage heartbeat;
    heartbeat.mutable_runs()->add_runs()->set_run_id(run_id);
    send(heartbeat);
    v1::ReportBatch batch;
    v1::RunReport& report = *batch.add_runs();
    report.set_run_id(run_id);
    report.set_kind(v1::RunReport::SUCCEEDED);
    heartbeats_.push_back(seconds_of([&] { acknowledged(batch); }));
  }

  Json results() const {
    return {{"submits", submits_}, {"leases", leases_}, {"heartbeats", heartbeats_}};
  }

 private:
  void send(const v1::ExecutorMessage& message) { BERTH_CHECK(stream_->write(message)); }

  void acknowledged(v1::ReportBatch batch) {
    v1::ExecutorMessage message;
    batch.set_sequence(++sequence_);
    *message.mutable_reports() = std::move(batch);
    send(message);
    v1::ServerMessage reply;
    BERTH_CHECK(stream_->read(reply) && reply.acknowledgement().sequence() == sequence_);
  }

  net::Channel channel_;
  std::unique_ptr<net::Stream> stream_;
  std::uint64_t sequence_ = 0;
  std::vector<double> submits_;
  std::vector<double> leases_;
  std::vector<double> heartbeats_;
};

// Prints a line once it is connected. Ends after `count` jobs, or when standard input does.
Json probe(const std::string& address, const Json& options) {
  Probe probe(address);
  fmt::print("connected\n");
  std::fflush(stdout);
  pollfd input{.fd = 0, .events = POLLIN};
  for (int index = 0; index < options.at("count").get<int>(); ++index) {
    probe.run_one_job(make_request(options, index));
    if (::poll(&input, 1, options.at("pause_millis")) > 0) break;
  }
  return probe.results();
}

}  // namespace
}  // namespace berth::bench

int main(int argc, char** argv) {
  using namespace berth::bench;
  BERTH_CHECK(argc == 4);
  const std::map<std::string, Json (*)(const std::string&, const Json&)> commands{
      {"submit", submit}, {"pools", ask_for_pools}, {"empty", call_for_nothing}, {"probe", probe}};
  const Json options = Json::parse(berth::os::read_file(argv[3]).value());
  fmt::print("{}\n", commands.at(argv[1])(argv[2], options).dump());
}
