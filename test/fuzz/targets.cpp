#include "fuzz/targets.h"

#include <array>
#include <string>
#include <tuple>
#include <vector>

#include "armada/binoculars.pb.h"
#include "berth/v1/jobs.pb.h"
#include "executor/pods/pod_state.h"
#include "kube/watch_frames.h"
#include "model/quantity.h"
#include "model/text.h"
#include "simulator/traces/trace.h"
#include "spec/configuration/config_parts.h"
#include "spec/documents/section.h"
#include "spec/job_files/job_file.h"
#include "spec/wire/node_file.h"
#include "spec/wire/proto_json.h"
#include "spec/wire/queue_file.h"

namespace berth::fuzz {
namespace {

// A refusal is shown on a terminal and sent in a protobuf string, whatever the input held.
template <typename T>
bool taken(const Result<T>& result) {
  if (result) return true;
  const std::string& message = result.error().message;
  BERTH_CHECK(!message.empty() && is_clean(message));
  BERTH_CHECK(message.find('\x1b') == std::string::npos);
  return false;
}

bool quantities(std::string_view input) {
  const std::string cut = clean_text(input, 16);
  BERTH_CHECK(is_clean(cut) && cut.size() <= 16 && clean_text(cut, 16) == cut);
  taken(parse_duration(input));
  const Result<Quantity> quantity = parse_quantity(input);
  if (!taken(quantity)) return false;
  BERTH_CHECK(parse_quantity(to_decimal(*quantity)).value_or(Quantity{-1}) == *quantity);
  for (const char* resource : {"cpu", "memory", "nvidia.com/gpu"}) {
    const Result<Amount> amount = parse_amount(resource, input);
    if (!taken(amount)) continue;
    BERTH_CHECK(parse_amount(resource, format_amount(resource, *amount)).value_or(-1) == *amount);
  }
  return true;
}

bool job_files(std::string_view input) {
  static const spec::Config config;
  Result<spec::JobFile> file = spec::parse_job_file(std::string(input), "jobs.yaml");
  if (!taken(file) || !taken(spec::check_job_file(*file))) return false;
  for (spec::JobBatch& batch : file->batches) {
    const auto jobs = spec::prepare_jobs(batch.items, config);
    if (!taken(jobs)) return false;
    // What was filled in is valid itself, and means the same.
    const auto again = spec::prepare_jobs(batch.items, config);
    BERTH_CHECK(again.has_value());
    for (std::size_t i = 0; i < jobs->size(); ++i) BERTH_CHECK(*(*jobs)[i].key == *(*again)[i].key);
  }
  return true;
}

// Leaves out `auth`, whose keys name files to read.
bool configuration(std::string_view input) {
  const auto root = spec::Section::parse(std::string(input), "config.yaml");
  if (!taken(root)) return false;
  spec::Config config;
  spec::read_scheduling_config(*root, config);
  spec::read_submission_config(*root, config);
  spec::read_server_config(*root, config.server);
  return taken(root->finish());
}

bool site_files(std::string_view input) {
  const auto nodes = spec::parse_node_file(std::string(input), "nodes.yaml");
  if (taken(nodes)) BERTH_CHECK(spec::to_executor_record("c", *nodes, Time{}).has_value());
  const bool queues = taken(spec::parse_queue_file(std::string(input), "queues.yaml"));
  return configuration(input) || queues || nodes.has_value();
}

bool traces(std::string_view input) {
  const Result<std::string> text = spec::decode_text(std::string(input), "trace");
  if (!taken(text)) return false;
  std::ignore = simulator::looks_like_swf(*text);
  std::ignore = simulator::looks_like_itp(*text);
  std::ignore = simulator::looks_like_sacct(*text);
  std::ignore = simulator::looks_like_job_list(*text);
  bool any = false;
  for (const auto parse : {simulator::parse_swf, simulator::parse_itp, simulator::parse_sacct,
                           simulator::parse_job_list}) {
    const Result<simulator::Trace> trace = parse(*text, "trace", simulator::QueueBy::user);
    if (!taken(trace)) continue;
    any = true;
    for (const simulator::TraceJob& job : trace->jobs) {
      BERTH_CHECK(job.length > Duration(0) && job.requested >= Duration(0));
      BERTH_CHECK(job.size > 0 && job.size <= simulator::max_trace_size && is_clean(job.queue));
    }
  }
  return any;
}

// What was read can be sent on as protobuf, and is written as JSON that reads back the same.
template <typename Request>
bool rest_body(std::string_view input) {
  Request request;
  if (!taken(spec::from_json(input, request))) return false;
  BERTH_CHECK(Request().ParseFromString(request.SerializeAsString()));
  const std::string json = spec::to_json(request);
  Request again;
  BERTH_CHECK(spec::from_json(json, again).has_value() && spec::to_json(again) == json);
  return true;
}

bool rest_json(std::string_view input) {
  v1::ListJobsRequest query;
  const std::size_t equals = std::min(input.find('='), input.size());
  taken(spec::set_field(query, input.substr(0, equals),
                        input.substr(std::min(equals + 1, input.size()))));
  const std::array read{rest_body<api::JobSubmitRequest>(input), rest_body<api::Queue>(input),
                        rest_body<api::EventMessage>(input), rest_body<v1::ListJobsRequest>(input),
                        rest_body<binoculars::LogRequest>(input)};
  return std::ranges::count(read, true) > 0;
}

bool watch_frames(std::string_view input) {
  const auto read = [&](std::size_t piece_bytes, std::vector<std::string>& events) -> Status {
    kube::WatchFrames frames;
    const auto handle = [&](std::string_view type, kube::Value object) {
      events.push_back(std::string(type) + kube::metadata_of(object, "uid"));
      executor::PodState pod = executor::read_pod(object, nullptr, Time{});
      executor::mark_gone(pod);
      taken(spec::read_node(object));
      return Status();
    };
    for (std::size_t at = 0; at < input.size(); at += piece_bytes) {
      BERTH_TRY(frames.add(input.substr(at, piece_bytes), handle));
    }
    return {};
  };
  std::vector<std::string> whole;
  std::vector<std::string> in_pieces;
  const bool was_taken = taken(read(input.size(), whole));
  BERTH_CHECK(read(7, in_pieces).has_value() == was_taken && in_pieces == whole);
  return was_taken && !whole.empty();
}

constexpr std::array all_targets{
    Target{"quantities", quantities}, Target{"job_files", job_files},
    Target{"site_files", site_files}, Target{"traces", traces},
    Target{"rest_json", rest_json},   Target{"watch_frames", watch_frames}};

}  // namespace

std::span<const Target> targets() { return all_targets; }

}  // namespace berth::fuzz
