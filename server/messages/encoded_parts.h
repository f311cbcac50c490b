#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message.h>
#include <google/protobuf/wire_format_lite.h>

#include "armada/executor_api.pb.h"

// Parsed, the jobs of a large request outgrow the processor's cache, and every pass over them waits
// for memory. So they stay encoded, among the request's unknown fields, and are parsed in turn. The
// nodes of a poll do too, since most need no parsing at all.

namespace berth::server {

// Parses any other kind of request whole.
[[nodiscard]] bool parse_all_but_parts(const std::string& bytes,
                                       google::protobuf::Message& request);

// None for a kind of request whose jobs are parsed with it.
[[nodiscard]] std::vector<std::string_view> encoded_jobs(const google::protobuf::Message& request);
[[nodiscard]] std::vector<std::string_view> encoded_nodes(const executorapi::LeaseRequest& request);

struct EncodedField {
  int number = 0;
  // With its tag.
  std::string_view whole;
  // Of a string or a message.
  std::optional<std::string_view> content;
};

// Returns whether the message is well formed.
template <typename Visit>
[[nodiscard]] bool for_each_field(std::string_view message, const Visit& visit) {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream input(
      reinterpret_cast<const std::uint8_t*>(message.data()), static_cast<int>(message.size()));
  for (int start = 0; start < std::ssize(message); start = input.CurrentPosition()) {
    const std::uint32_t tag = input.ReadTag();
    EncodedField field{.number = Wire::GetTagFieldNumber(tag)};
    if (Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED && field.number != 0) {
      int size = 0;
      if (!input.ReadVarintSizeAsInt(&size) || !input.Skip(size)) return false;
      field.content = message.substr(input.CurrentPosition() - size, size);
    } else if (!Wire::SkipField(&input, tag)) {
      return false;
    }
    field.whole = message.substr(start, input.CurrentPosition() - start);
    visit(field);
  }
  return true;
}

}  // namespace berth::server
