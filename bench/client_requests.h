#pragma once

#include <google/protobuf/empty.pb.h>
#include <nlohmann/json.hpp>

#include "armada/submit.pb.h"
#include "fixtures.h"
#include "spec/wire/wire_values.h"

// The jobs that the clients submit. CLIENT_DEFAULTS in deployment.py lists the options.

namespace berth::bench {

using Json = nlohmann::json;
using google::protobuf::Empty;

constexpr const char* submit_jobs = "api.Submit/SubmitJobs";

// Every job has its own client id, command and annotation. There are `keys` distinct requests.
inline void fill_job(api::JobSubmitRequestItem& item, const Json& options, std::int64_t number) {
  using namespace std::string_literals;
  const std::string text = std::to_string(number);
  item.set_client_id(options.at("job_set").get<std::string>() + "-" + text);
  (*item.mutable_annotations())["trial"] = text;
  for (const auto& [name, value] : options.at("annotations").items()) {
    (*item.mutable_annotations())[name] = value.get<std::string>();
  }
  auto& pod = *item.mutable_pod_spec();
  pod.set_priorityclassname(options.at("priority_class").get<std::string>());
  auto& container = *pod.add_containers();
  container.set_name("main");
  container.set_image("trainer:1.0");
  for (const std::string& word : {"train"s, "--seed"s, text}) container.add_command(word);
  const Amount memory = gibibyte + (number % options.at("keys").get<Amount>()) * 1024;
  const ResourceList request{{"cpu", 1000 * options.at("cpus").get<Amount>()},
                             {"memory", memory},
                             {"nvidia.com/gpu", 1000 * options.at("gpus").get<Amount>()}};
  spec::set_quantities(*container.mutable_resources()->mutable_requests(), request);
  spec::set_quantities(*container.mutable_resources()->mutable_limits(), request);
}

// The queues take turns by request.
inline api::JobSubmitRequest make_request(const Json& options, std::int64_t index) {
  const Json& queues = options.at("queues");
  const auto batch = options.at("batch").get<std::int64_t>();
  api::JobSubmitRequest request;
  request.set_queue(queues.at(index % queues.size()).get<std::string>());
  request.set_job_set_id(options.at("job_set").get<std::string>());
  for (std::int64_t number = index * batch; number < (index + 1) * batch; ++number) {
    fill_job(*request.add_job_request_items(), options, number);
  }
  return request;
}

// As unknown fields, a message is only copied when it is sent.
inline Empty encoded(const google::protobuf::Message& message) {
  Empty bytes;
  BERTH_CHECK(bytes.ParseFromString(message.SerializeAsString()));
  return bytes;
}

}  // namespace berth::bench
