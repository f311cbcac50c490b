#include "server/messages/encoded_jobs.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/unknown_field_set.h>
#include <google/protobuf/wire_format_lite.h>

namespace berth::server {
namespace {

using WireFormat = google::protobuf::internal::WireFormatLite;

constexpr int jobs_field = api::JobSubmitRequest::kJobRequestItemsFieldNumber;

}  // namespace

bool parse_all_but_jobs(const std::string& bytes, api::JobSubmitRequest& request) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  auto& unknown = *api::JobSubmitRequest::GetReflection()->MutableUnknownFields(&request);
  std::string rest;
  for (int start = 0; start < std::ssize(bytes); start = input.CurrentPosition()) {
    const std::uint32_t tag = input.ReadTag();
    if (tag == WireFormat::MakeTag(jobs_field, WireFormat::WIRETYPE_LENGTH_DELIMITED)) {
      if (!WireFormat::ReadBytes(&input, unknown.AddLengthDelimited(jobs_field))) return false;
    } else {
      if (!WireFormat::SkipField(&input, tag)) return false;
      rest.append(bytes, start, input.CurrentPosition() - start);
    }
  }
  return request.MergeFromString(rest);
}

std::vector<std::string_view> encoded_jobs(const api::JobSubmitRequest& request) {
  const auto& unknown = api::JobSubmitRequest::GetReflection()->GetUnknownFields(request);
  std::vector<std::string_view> jobs;
  for (int index = 0; index < unknown.field_count(); ++index) {
    const google::protobuf::UnknownField& field = unknown.field(index);
    if (field.number() == jobs_field &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
      jobs.emplace_back(field.length_delimited());
    }
  }
  return jobs;
}

}  // namespace berth::server
