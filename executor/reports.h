#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "berth/v1/executors.pb.h"
#include "model/error.h"
#include "model/time.h"

// Making what an executor tells the server, and keeping it within bounds.

namespace berth::executor {

constexpr int max_reported_containers = 32;

[[nodiscard]] inline bool is_final(v1::RunReport::Kind kind) {
  return kind != v1::RunReport::UNSPECIFIED && kind != v1::RunReport::PENDING &&
         kind != v1::RunReport::RUNNING;
}

[[nodiscard]] v1::RunReport make_report(const std::string& run_id, v1::RunReport::Kind kind,
                                        Time at, std::string_view message = {});

// RETURNED, and counted as an attempt.
[[nodiscard]] v1::RunReport make_attempt_report(const std::string& run_id,
                                                std::string_view message);

// FAILED, for a container that ended with a code other than zero.
[[nodiscard]] v1::RunReport make_exit_report(const std::string& run_id, Time at,
                                             const std::string& container, int exit_code,
                                             std::string_view detail = {});
// FAILED, for a run that passed its activeDeadlineSeconds.
[[nodiscard]] v1::RunReport make_deadline_report(const std::string& run_id, Time at,
                                                 Duration deadline);

[[nodiscard]] v1::Reply make_log_reply(std::uint64_t order, v1::LogText text);
// What the reply holds of a job's output.
[[nodiscard]] inline std::size_t bytes_in(const v1::Reply& reply) {
  return reply.log().lines().size() + reply.log().unfinished().size() +
         reply.tunnel().data().size() + reply.tunnel().errors().size();
}
// The last part of the answer to an order.
[[nodiscard]] v1::Reply make_last_reply(std::uint64_t order, const Status& status = {});

// Cleans and cuts the report's text, so that no diagnostic can keep a state change from arriving.
void tidy(v1::RunReport& report);

}  // namespace berth::executor
