#include <algorithm>
#include <bitset>
#include <limits>

#include <absl/strings/escaping.h>
#include <fmt/ranges.h>

#include "k8s/intstr.pb.h"
#include "k8s/pod.pb.h"
#include "model/text.h"
#include "model/time.h"
#include "spec/documents/json_text.h"
#include "spec/documents/scalars.h"
#include "spec/documents/skipped_keys.h"
#include "spec/wire/message_shape.h"
#include "spec/wire/proto_json.h"

namespace berth::spec {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;
using QuantityMessage = k8s::io::apimachinery::pkg::api::resource::Quantity;

template <typename Integer>
Result<Integer> parse_as(std::string_view text) {
  BERTH_ASSIGN(const Wide number, parse_integer(text, std::numeric_limits<Integer>::min(),
                                                std::numeric_limits<Integer>::max()));
  return static_cast<Integer>(number);
}

Result<int> parse_enum_value(const google::protobuf::EnumDescriptor& type, std::string_view text) {
  std::vector<std::string> names;
  for (int i = 0; i < type.value_count(); ++i) {
    const google::protobuf::EnumValueDescriptor& value = *type.value(i);
    const std::string short_name = short_enum_name(value);
    names.push_back(short_name.empty() ? value.name() : short_name);
    if (equal_ignoring_case(text, value.name()) || equal_ignoring_case(text, names.back()) ||
        text == std::to_string(value.number())) {
      return value.number();
    }
  }
  return invalid("{} is not one of {}", quote(text), fmt::join(names, ", "));
}

Result<std::string> parse_string_field(const FieldDescriptor& field, std::string_view text) {
  std::string bytes(text);
  if (field.type() != FieldDescriptor::TYPE_BYTES) return bytes;
  const std::string encoded = std::move(bytes);
  if (std::string decoded;
      absl::Base64Unescape(encoded, &decoded) || absl::WebSafeBase64Unescape(encoded, &decoded)) {
    return decoded;
  }
  return invalid("the text is not base64");
}

// Sets the field, or appends to it if it is repeated.
Status put_scalar(Message& message, const FieldDescriptor& field, std::string_view text) {
  const auto put = [&](auto parsed, auto set, auto add) -> Status {
    if (!parsed) return fail(std::move(parsed.error()));
    (message.GetReflection()->*(field.is_repeated() ? add : set))(&message, &field,
                                                                  std::move(*parsed));
    return {};
  };
  using StringSetter = void (Reflection::*)(Message*, const FieldDescriptor*, std::string) const;
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_STRING:
      return put(parse_string_field(field, text), StringSetter{&Reflection::SetString},
                 StringSetter{&Reflection::AddString});
    case FieldDescriptor::CPPTYPE_BOOL:
      return put(parse_bool(text), &Reflection::SetBool, &Reflection::AddBool);
    case FieldDescriptor::CPPTYPE_INT32:
      return put(parse_as<std::int32_t>(text), &Reflection::SetInt32, &Reflection::AddInt32);
    case FieldDescriptor::CPPTYPE_INT64:
      return put(parse_as<std::int64_t>(text), &Reflection::SetInt64, &Reflection::AddInt64);
    case FieldDescriptor::CPPTYPE_UINT32:
      return put(parse_as<std::uint32_t>(text), &Reflection::SetUInt32, &Reflection::AddUInt32);
    case FieldDescriptor::CPPTYPE_UINT64:
      return put(parse_as<std::uint64_t>(text), &Reflection::SetUInt64, &Reflection::AddUInt64);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return put(parse_number(text), &Reflection::SetDouble, &Reflection::AddDouble);
    case FieldDescriptor::CPPTYPE_FLOAT:
      return put(parse_number(text), &Reflection::SetFloat, &Reflection::AddFloat);
    case FieldDescriptor::CPPTYPE_ENUM:
      return put(parse_enum_value(*field.enum_type(), text), &Reflection::SetEnumValue,
                 &Reflection::AddEnumValue);
    case FieldDescriptor::CPPTYPE_MESSAGE:
      break;
  }
  return invalid("takes a map of keys, not a single value");
}

Message& child_message(Message& message, const FieldDescriptor& field) {
  const Reflection& reflection = *message.GetReflection();
  return field.is_repeated() ? *reflection.AddMessage(&message, &field)
                             : *reflection.MutableMessage(&message, &field);
}

// Both kinds of time have seconds and nanos as their first two fields.
Status put_time(Message& message, std::string_view text) {
  const std::optional<Time> time = parse_time(text);
  if (!time) return invalid("{} is not a time; write it like 2026-01-31T12:00:00Z", quote(text));
  const auto seconds = std::chrono::floor<std::chrono::seconds>(*time);
  const Reflection& reflection = *message.GetReflection();
  reflection.SetInt64(&message, message.GetDescriptor()->field(0),
                      seconds.time_since_epoch().count());
  reflection.SetInt32(&message, message.GetDescriptor()->field(1),
                      std::chrono::nanoseconds(*time - seconds).count());
  return {};
}

Status read_quantity_message(Value value, QuantityMessage& quantity) {
  BERTH_TRY(expect_kind(value, ValueKind::scalar));
  std::string_view text = value.text();
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  BERTH_TRY(located(value, parse_typed_quantity(text)));
  quantity.set_string(text.data(), text.size());
  return {};
}

Status read_int_or_string(Value value, k8s::io::apimachinery::pkg::util::intstr::IntOrString& to) {
  BERTH_TRY(expect_kind(value, ValueKind::scalar));
  if (value.quoted() || !parse_number(value.text())) {
    to.set_type(1);
    to.set_strval(std::string(value.text()));
    return {};
  }
  BERTH_ASSIGN(const std::int32_t number, located(value, parse_as<std::int32_t>(value.text())));
  to.set_type(0);
  to.set_intval(number);
  return {};
}

class MessageReader {
 public:
  explicit MessageReader(const UnknownKeyHandler& on_unknown) : on_unknown_(on_unknown) {}

  Status read(Value value, Message& message, const MessageShape& shape) const {
    switch (shape.spelling) {
      case Spelling::quantity:
        return read_quantity_message(value, static_cast<QuantityMessage&>(message));
      case Spelling::int_or_string:
        return read_int_or_string(
            value, static_cast<k8s::io::apimachinery::pkg::util::intstr::IntOrString&>(message));
      case Spelling::raw_json:
        message.GetReflection()->SetString(&message, message.GetDescriptor()->field(0),
                                           to_json_text(value));
        return {};
      case Spelling::kubernetes_time:
      case Spelling::timestamp:
        if (value.is_scalar()) return located(value, put_time(message, value.text()));
        break;
      case Spelling::object:
        break;
    }
    return read_object(value, message, shape);
  }

 private:
  Status read_object(Value value, Message& message, const MessageShape& shape) const {
    BERTH_TRY(expect_kind(value, ValueKind::map));
    std::bitset<128> seen;
    for (const Value entry : value) {
      const std::string_view key = entry.key();
      auto found = std::ranges::find(shape.keys, key);
      if (found == shape.keys.end()) {
        found = std::ranges::find_if(shape.keys, [key](const std::string& known) {
          return equal_ignoring_case(known, key);
        });
      }
      if (found == shape.keys.end()) {
        if (on_unknown_) on_unknown_(entry, shape.keys);
        continue;
      }
      const auto index = static_cast<std::size_t>(found - shape.keys.begin());
      if (seen.test(index)) return entry.error("repeats {} in another case; keep one", *found);
      seen.set(index);
      if (entry.is_null()) continue;
      BERTH_TRY(read_member(entry, message, shape.members[index]));
    }
    return {};
  }

  Status read_member(Value value, Message& message, const MessageShape::Member& member) const {
    if (member.field == nullptr) return read_object(value, message, *member.shape);
    Message* holder = &message;
    for (const FieldDescriptor* step : member.via) holder = &child_message(*holder, *step);
    if (member.field->is_map()) return read_map(value, *holder, member);
    if (!member.field->is_repeated()) return read_one(value, *holder, *member.field, member.shape);
    BERTH_TRY(expect_kind(value, ValueKind::list));
    for (const Value item : value) {
      BERTH_TRY(read_one(item, *holder, *member.field, member.shape));
    }
    return {};
  }

  Status read_one(Value value, Message& message, const FieldDescriptor& field,
                  const MessageShape* shape) const {
    if (shape != nullptr) return read(value, child_message(message, field), *shape);
    BERTH_TRY(expect_kind(value, ValueKind::scalar));
    return located(value, put_scalar(message, field, value.text()));
  }

  Status read_map(Value value, Message& message, const MessageShape::Member& member) const {
    using k8s::io::api::core::v1::ResourceRequirements;
    BERTH_TRY(expect_kind(value, ValueKind::map));
    // Reflection keeps each map twice, and these two are most of a large job file.
    if (member.field->containing_type() == ResourceRequirements::descriptor()) {
      auto& resources = static_cast<ResourceRequirements&>(message);
      auto& quantities = member.field->number() == ResourceRequirements::kLimitsFieldNumber
                             ? *resources.mutable_limits()
                             : *resources.mutable_requests();
      for (const Value entry : value) {
        BERTH_TRY(read_quantity_message(entry, quantities[std::string(entry.key())]));
      }
      return {};
    }
    const google::protobuf::Descriptor& pair_type = *member.field->message_type();
    const FieldDescriptor& value_field = *pair_type.map_value();
    for (const Value entry : value) {
      Message& pair = child_message(message, *member.field);
      BERTH_TRY(located(entry, put_scalar(pair, *pair_type.map_key(), entry.key())));
      // A label may be left empty, but a number that is left out must not read as zero.
      if (entry.is_null() && value_field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) continue;
      BERTH_TRY(read_one(entry, pair, value_field, member.shape));
    }
    return {};
  }

  const UnknownKeyHandler& on_unknown_;
};

const FieldDescriptor* field_by_any_name(const Message& message, std::string_view name) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    if (field->name() == name || equal_ignoring_case(field->json_name(), name)) return field;
  }
  return nullptr;
}

}  // namespace

Status read_message(Value value, Message& message, const UnknownKeyHandler& on_unknown) {
  return MessageReader(on_unknown).read(value, message, shape_of(*message.GetDescriptor()));
}

Status read_message(Value value, Message& message, std::vector<std::string>* warnings) {
  if (warnings == nullptr) return read_message(value, message, UnknownKeyHandler());
  SkippedKeys skipped;
  Status status =
      read_message(value, message, [&](Value unknown, auto known) { skipped.add(unknown, known); });
  skipped.append_to(*warnings);
  return status;
}

Status from_json(std::string_view json, Message& message, std::string_view source) {
  if (json.find_first_not_of(" \t\r\n") == std::string_view::npos) return {};
  BERTH_ASSIGN(const DocumentPtr document, parse_json_document(json, std::string(source)));
  const Value root(document.get(), 0);
  return root.is_null() ? Status() : read_message(root, message);
}

Status set_field(Message& message, std::string_view path, std::string_view text) {
  const std::size_t dot = path.find('.');
  const FieldDescriptor* field = field_by_any_name(message, path.substr(0, dot));
  const bool is_message = field != nullptr && field->message_type() != nullptr;
  if (field == nullptr ||
      (dot != std::string_view::npos && (!is_message || field->is_repeated()))) {
    return fail(ErrorCode::not_found, "{} has no field {}", message.GetDescriptor()->name(),
                quote(path));
  }
  if (dot != std::string_view::npos) {
    return set_field(child_message(message, *field), path.substr(dot + 1), text);
  }
  if (!is_clean(text)) return invalid("{}: the text is not valid UTF-8", path);
  const bool is_time =
      is_message && shape_of(*field->message_type()).spelling == Spelling::timestamp;
  // A URL may spell a flag as 1 or 0.
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_BOOL && (text == "1" || text == "0")) {
    text = text == "1" ? "true" : "false";
  }
  const Status status =
      is_time ? put_time(child_message(message, *field), text) : put_scalar(message, *field, text);
  if (!status) return invalid("{}: {}", path, status.error().message);
  return {};
}

}  // namespace berth::spec
