#pragma once

#include <string>
#include <string_view>

#include "berth/v1/executors.pb.h"
#include "model/run.h"
#include "store/postgres/sql.h"

// Model values as the bytes that columns hold. Equal values give equal bytes.

namespace berth::store {

[[nodiscard]] Digest digest_of(std::string_view bytes);
[[nodiscard]] Digest digest_of(const JobSet& job_set);

[[nodiscard]] std::string compress(const google::protobuf::MessageLite& message);
[[nodiscard]] Status decompress(std::string_view bytes, google::protobuf::MessageLite& message);
[[nodiscard]] Status parse(std::string_view bytes, google::protobuf::MessageLite& message);

[[nodiscard]] std::string encode(const SchedulingKey& key);
[[nodiscard]] Result<SchedulingKey> decode_key(std::string_view bytes);

[[nodiscard]] std::string encode(const ExecutorShape& shape);
[[nodiscard]] Result<ExecutorShape> decode_shape(std::string_view bytes);

[[nodiscard]] std::string encode(const NodeConditions& conditions);
[[nodiscard]] Result<NodeConditions> decode_conditions(std::string_view bytes);

[[nodiscard]] v1::Failure to_message(const Failure& failure);

}  // namespace berth::store
