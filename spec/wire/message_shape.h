#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <google/protobuf/descriptor.h>

// How each message type is spelt in JSON, worked out once from its descriptor.

namespace berth::spec {

// Messages that are not spelt as an object of their fields.
enum class Spelling : std::uint8_t {
  object,
  quantity,
  int_or_string,
  kubernetes_time,
  raw_json,
  timestamp,
};

struct MessageShape {
  struct Member {
    // Null for a wrapper key, whose `shape` has more fields of the same message.
    const google::protobuf::FieldDescriptor* field = nullptr;
    // The shape of the field's message or, for a map, of its values' message.
    const MessageShape* shape = nullptr;
    // The inline fields that lead to the message which has `field`.
    std::vector<const google::protobuf::FieldDescriptor*> via;
    // Whether a value that is set is written even if it is zero.
    bool keeps_zero = false;
  };

  Spelling spelling = Spelling::object;
  bool is_kubernetes = false;
  // Parallel lists, in the order of declaration.
  std::vector<std::string> keys;
  std::vector<Member> members;
};

// Thread-safe. The shape lives as long as the program.
[[nodiscard]] const MessageShape& shape_of(const google::protobuf::Descriptor& type);

// Armada's short name of a RetryAction, such as Retry; empty for the values of other enums.
[[nodiscard]] std::string short_enum_name(const google::protobuf::EnumValueDescriptor& value);

}  // namespace berth::spec
