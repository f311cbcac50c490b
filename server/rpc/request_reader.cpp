#include "server/rpc/request_reader.h"

#include <map>
#include <mutex>
#include <vector>

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/reflection.h>
#include <google/protobuf/wire_format_lite.h>

#include "armada/submit.pb.h"
#include "server/messages/encoded_parts.h"

namespace berth::server {
namespace {

// No request of this size can pass the limit.
constexpr std::size_t always_small_bytes = 1 << 20;
// A string's or a number's own room, and the pointer to it.
constexpr std::size_t bytes_per_field = 40;

// What one message of a type takes in memory, and the types of its fields by number.
struct Footprint {
  std::size_t bytes = 0;
  std::vector<const Footprint*> fields;
};

const Footprint& footprint_of(const google::protobuf::Descriptor& type) {
  static std::recursive_mutex mutex;
  static std::map<const google::protobuf::Descriptor*, Footprint> known;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = known.try_emplace(&type);
  Footprint& footprint = entry->second;
  if (!is_new) return footprint;
  // A map's entries have no message of their own.
  if (type.map_key() == nullptr) {
    footprint.bytes =
        google::protobuf::MessageFactory::generated_factory()->GetPrototype(&type)->SpaceUsedLong();
  }
  for (int i = 0; i < type.field_count(); ++i) {
    const google::protobuf::FieldDescriptor& field = *type.field(i);
    if (field.message_type() == nullptr) continue;
    footprint.fields.resize(std::max<std::size_t>(footprint.fields.size(), field.number() + 1));
    footprint.fields[field.number()] = &footprint_of(*field.message_type());
  }
  return footprint;
}

// Adds to `total` until it is past the limit. What is malformed is left for the parser to refuse.
bool weigh_message(google::protobuf::io::CodedInputStream& input, const Footprint& type,
                   std::size_t& total) {
  using Wire = google::protobuf::internal::WireFormatLite;
  total += type.bytes;
  for (std::uint32_t tag = input.ReadTag(); tag != 0; tag = input.ReadTag()) {
    total += bytes_per_field;
    if (total > max_unpacked_request_bytes) return false;
    const auto number = static_cast<std::size_t>(Wire::GetTagFieldNumber(tag));
    const Footprint* const inner = number < type.fields.size() ? type.fields[number] : nullptr;
    if (inner == nullptr || Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
      if (!Wire::SkipField(&input, tag)) return false;
      continue;
    }
    int length = 0;
    if (!input.ReadVarintSizeAsInt(&length) || !input.IncrementRecursionDepth()) return false;
    const auto outer = input.PushLimit(length);
    if (!weigh_message(input, *inner, total)) return false;
    input.PopLimit(outer);
    input.DecrementRecursionDepth();
  }
  return true;
}

Status check_unpacked_size(const std::string& bytes, const google::protobuf::Descriptor& type) {
  if (bytes.size() <= always_small_bytes) return {};
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  std::size_t total = bytes.size();
  weigh_message(input, footprint_of(type), total);
  if (total <= max_unpacked_request_bytes) return {};
  return fail(ErrorCode::resource_exhausted,
              "the request has so many parts that it would pass the limit of {} bytes in memory; "
              "send it in smaller parts",
              max_unpacked_request_bytes);
}

std::size_t count_jobs_in(const google::protobuf::Message& request) {
  const google::protobuf::Descriptor& type = *request.GetDescriptor();
  std::size_t count = encoded_jobs(request).size();
  for (int i = 0; i < type.field_count(); ++i) {
    const google::protobuf::FieldDescriptor* const field = type.field(i);
    if (field->message_type() == api::JobSubmitRequestItem::descriptor() && field->is_repeated()) {
      count += request.GetReflection()->FieldSize(request, field);
    } else if (field->message_type() == api::JobSubmitRequest::descriptor() &&
               field->is_repeated()) {
      for (const api::JobSubmitRequest& part :
           request.GetReflection()->GetRepeatedFieldRef<api::JobSubmitRequest>(request, field)) {
        count += part.job_request_items_size();
      }
    }
  }
  return count;
}

Status check_job_count(const google::protobuf::Message& request, std::size_t most) {
  const std::size_t count = count_jobs_in(request);
  if (count <= most) return {};
  return fail(ErrorCode::resource_exhausted,
              "the request has {} jobs, and the limit is {} (limits.maxJobsPerRequest); send it in "
              "smaller parts",
              count, most);
}

}  // namespace

Status read_request(const std::string& bytes, const spec::Limits& limits,
                    google::protobuf::Message& request) {
  BERTH_TRY(check_unpacked_size(bytes, *request.GetDescriptor()));
  if (!parse_all_but_parts(bytes, request)) {
    return invalid("the request is not a valid {}; check that its text is UTF-8",
                   request.GetTypeName());
  }
  return check_job_count(request, limits.max_jobs_per_request);
}

}  // namespace berth::server
