#include "server/messages/encoded_parts.h"

#include <google/protobuf/unknown_field_set.h>

#include "armada/submit.pb.h"
#include "berth/v1/pools.pb.h"

namespace berth::server {
namespace {

// Zero if its jobs do not stay encoded.
int jobs_field_of(const google::protobuf::Message& request) {
  if (request.GetDescriptor() == api::JobSubmitRequest::descriptor()) {
    return api::JobSubmitRequest::kJobRequestItemsFieldNumber;
  }
  const bool asks_for_pools = request.GetDescriptor() == v1::AssignPoolsRequest::descriptor();
  return asks_for_pools ? v1::AssignPoolsRequest::kJobsFieldNumber : 0;
}

std::vector<std::string_view> encoded_parts(const google::protobuf::Message& request, int number) {
  const auto& unknown = request.GetReflection()->GetUnknownFields(request);
  std::vector<std::string_view> parts;
  for (int index = 0; index < unknown.field_count(); ++index) {
    const google::protobuf::UnknownField& field = unknown.field(index);
    if (field.number() == number &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
      parts.emplace_back(field.length_delimited());
    }
  }
  return parts;
}

}  // namespace

bool parse_all_but_parts(const std::string& bytes, google::protobuf::Message& request) {
  const bool is_poll = request.GetDescriptor() == executorapi::LeaseRequest::descriptor();
  const int number =
      is_poll ? int{executorapi::LeaseRequest::kNodesFieldNumber} : jobs_field_of(request);
  if (number == 0) return request.ParseFromString(bytes);
  auto& unknown = *request.GetReflection()->MutableUnknownFields(&request);
  std::string rest;
  const auto set_aside = [&](const EncodedField& field) {
    if (field.number == number && field.content) {
      *unknown.AddLengthDelimited(number) = *field.content;
    } else {
      rest += field.whole;
    }
  };
  return for_each_field(bytes, set_aside) && request.MergeFromString(rest);
}

std::vector<std::string_view> encoded_jobs(const google::protobuf::Message& request) {
  return encoded_parts(request, jobs_field_of(request));
}

std::vector<std::string_view> encoded_nodes(const executorapi::LeaseRequest& request) {
  return encoded_parts(request, executorapi::LeaseRequest::kNodesFieldNumber);
}

}  // namespace berth::server
