#pragma once

#include <string>
#include <vector>

#include <google/protobuf/empty.pb.h>

#include "berth/v1/jobs.pb.h"
#include "model/changes.h"
#include "scheduler/answers.h"
#include "spec/wire/wire_values.h"
#include "store/history/job_queries.h"

// Small conversions that several handlers share.

namespace berth::server {

using google::protobuf::Empty;
using Strings = google::protobuf::RepeatedPtrField<std::string>;

[[nodiscard]] api::JobState to_wire(JobState state);
[[nodiscard]] api::JobRunState to_wire(RunState state);
[[nodiscard]] v1::PoolAssignment to_wire(const PoolAssignment& assignment);

// Refuses a state that no job can be in. SUBMITTED stands for QUEUED.
[[nodiscard]] Result<std::vector<JobState>> to_states(
    const google::protobuf::RepeatedField<int>& states);

[[nodiscard]] Result<JobId> to_job_id(std::string_view text);
// Leaves out what is no id, since that names no job.
[[nodiscard]] std::vector<JobId> valid_job_ids(const Strings& texts);

// `visible_queues` is unset for a caller who may see all.
[[nodiscard]] Result<store::JobFilter> to_filter(
    const v1::JobFilter& filter, std::string_view user,
    const std::optional<std::vector<std::string>>& visible_queues);
// NOT_FOUND if there is no such job.
[[nodiscard]] Result<store::JobRecord> find_job(store::Connection& connection,
                                                std::string_view job_id);
// For an array, its last task.
[[nodiscard]] Result<store::JobRecord> find_job_or_task(store::Connection& connection,
                                                        std::string_view id);

[[nodiscard]] inline std::vector<std::string> to_vector(const Strings& strings) {
  return {strings.begin(), strings.end()};
}

// Refuses text that Postgres cannot hold or index, naming the field.
[[nodiscard]] Status check_name(std::string_view field, std::string_view name);

template <typename Number>
void set_amounts(google::protobuf::Map<std::string, std::string>& out,
                 const NamedAmounts<Number>& amounts) {
  for (const auto& [name, amount] : amounts) out[name] = format_amount(name, amount);
}

// Sets nothing for a time that has not happened.
template <typename Message>
void set_time(Message& message, google::protobuf::Timestamp* (Message::*field)(), Time time) {
  if (time != Time{}) *(message.*field)() = spec::to_timestamp(time);
}

}  // namespace berth::server
