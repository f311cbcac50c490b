#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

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

// As the column `runs.gpus` has them.
[[nodiscard]] std::string encode_gpus(std::span<const std::uint16_t> gpus);
[[nodiscard]] std::vector<std::uint16_t> decode_gpus(std::string_view text);

[[nodiscard]] v1::Failure to_message(const Failure& failure);

}  // namespace berth::store
