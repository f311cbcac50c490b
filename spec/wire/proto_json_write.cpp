#include <algorithm>
#include <cmath>

#include <absl/strings/escaping.h>

#include "k8s/intstr.pb.h"
#include "k8s/meta.pb.h"
#include "k8s/quantity.pb.h"
#include "model/time.h"
#include "spec/documents/json_text.h"
#include "spec/wire/message_shape.h"
#include "spec/wire/proto_json.h"
#include "spec/wire/wire_values.h"

namespace berth::spec {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

// One value of a field: the only one, or an item of a list.
struct FieldSlot {
  template <typename Single, typename Repeated>
  auto get(Single single, Repeated repeated) const {
    const Reflection& reflection = *message.GetReflection();
    return field.is_repeated() ? (reflection.*repeated)(message, &field, index)
                               : (reflection.*single)(message, &field);
  }

  [[nodiscard]] const Message& child() const {
    const Reflection& reflection = *message.GetReflection();
    return field.is_repeated() ? reflection.GetRepeatedMessage(message, &field, index)
                               : reflection.GetMessage(message, &field);
  }

  const Message& message;
  const FieldDescriptor& field;
  int index = 0;
};

class MessageWriter {
 public:
  explicit MessageWriter(const JsonStyle& style) : style_(style) {}

  std::string finish() { return std::move(json_); }

  void write(const Message& message, const MessageShape& shape) {
    namespace machinery = k8s::io::apimachinery::pkg;
    switch (shape.spelling) {
      case Spelling::quantity:
        return append_json_string(
            json_, static_cast<const machinery::api::resource::Quantity&>(message).string());
      case Spelling::int_or_string: {
        const auto& value = static_cast<const machinery::util::intstr::IntOrString&>(message);
        return value.type() == 0 ? write_number(value.intval())
                                 : append_json_string(json_, value.strval());
      }
      case Spelling::kubernetes_time:
        return write_kubernetes_time(static_cast<const machinery::apis::meta::v1::Time&>(message));
      case Spelling::raw_json:
        return write_raw(static_cast<const machinery::apis::meta::v1::FieldsV1&>(message).raw());
      case Spelling::timestamp:
        if (!style_.text_times) break;
        return append_json_string(
            json_, format_time(to_time(static_cast<const google::protobuf::Timestamp&>(message))));
      case Spelling::object:
        break;
    }
    json_ += '{';
    for (std::size_t i = 0; i < shape.members.size(); ++i) write_member(message, shape, i);
    json_ += '}';
  }

 private:
  void write_member(const Message& message, const MessageShape& shape, std::size_t index) {
    const MessageShape::Member& member = shape.members[index];
    const Message* holder = &message;
    for (const FieldDescriptor* step : member.via) holder = &FieldSlot{*holder, *step}.child();
    if (member.field != nullptr && !is_set(*holder, *member.field)) return;

    const std::size_t before_key = json_.size();
    begin_entry(shape.keys[index]);
    const std::size_t before_value = json_.size();
    if (member.field == nullptr) {
      write(message, *member.shape);
    } else if (member.field->is_map()) {
      write_map(*holder, member);
    } else if (member.field->is_repeated()) {
      write_list(*holder, member);
    } else {
      write_one({*holder, *member.field}, member.shape);
    }
    // Go programs set Kubernetes's plain fields even when they are empty.
    if (member.field == nullptr || (shape.is_kubernetes && !member.keeps_zero)) {
      const std::string_view value = std::string_view(json_).substr(before_value);
      for (const std::string_view zero : {"\"\"", "0", "false", "{}", "null"}) {
        if (value == zero) return json_.resize(before_key);
      }
    }
  }

  static bool is_set(const Message& message, const FieldDescriptor& field) {
    const Reflection& reflection = *message.GetReflection();
    return field.is_repeated() ? reflection.FieldSize(message, &field) > 0
                               : reflection.HasField(message, &field);
  }

  void write_list(const Message& message, const MessageShape::Member& member) {
    json_ += '[';
    for (int i = 0; i < message.GetReflection()->FieldSize(message, member.field); ++i) {
      begin_item();
      write_one({message, *member.field, i}, member.shape);
    }
    json_ += ']';
  }

  void write_map(const Message& message, const MessageShape::Member& member) {
    const FieldDescriptor& key_field = *member.field->message_type()->map_key();
    std::vector<std::pair<std::string, const Message*>> pairs;
    for (int i = 0; i < message.GetReflection()->FieldSize(message, member.field); ++i) {
      const Message& pair = FieldSlot{message, *member.field, i}.child();
      if (key_field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
        pairs.emplace_back(pair.GetReflection()->GetString(pair, &key_field), &pair);
      } else {
        MessageWriter key(style_);
        key.write_one({pair, key_field}, nullptr);
        pairs.emplace_back(key.finish(), &pair);
      }
    }
    std::ranges::sort(pairs);
    json_ += '{';
    for (const auto& [key, pair] : pairs) {
      begin_entry(key);
      write_one({*pair, *member.field->message_type()->map_value()}, member.shape);
    }
    json_ += '}';
  }

  void write_one(const FieldSlot& slot, const MessageShape* shape) {
    using R = Reflection;
    switch (slot.field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return write(slot.child(), *shape);
      case FieldDescriptor::CPPTYPE_STRING: {
        const std::string text = slot.get(&R::GetString, &R::GetRepeatedString);
        const bool is_bytes = slot.field.type() == FieldDescriptor::TYPE_BYTES;
        return append_json_string(json_, is_bytes ? absl::Base64Escape(text) : text);
      }
      case FieldDescriptor::CPPTYPE_ENUM:
        return write_enum(*slot.field.enum_type(),
                          slot.get(&R::GetEnumValue, &R::GetRepeatedEnumValue));
      case FieldDescriptor::CPPTYPE_BOOL:
        return write_number(slot.get(&R::GetBool, &R::GetRepeatedBool));
      case FieldDescriptor::CPPTYPE_INT32:
        return write_number(slot.get(&R::GetInt32, &R::GetRepeatedInt32));
      case FieldDescriptor::CPPTYPE_INT64:
        return write_number(slot.get(&R::GetInt64, &R::GetRepeatedInt64));
      case FieldDescriptor::CPPTYPE_UINT32:
        return write_number(slot.get(&R::GetUInt32, &R::GetRepeatedUInt32));
      case FieldDescriptor::CPPTYPE_UINT64:
        return write_number(slot.get(&R::GetUInt64, &R::GetRepeatedUInt64));
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return write_number(slot.get(&R::GetDouble, &R::GetRepeatedDouble));
      case FieldDescriptor::CPPTYPE_FLOAT:
        return write_number(slot.get(&R::GetFloat, &R::GetRepeatedFloat));
    }
  }

  template <typename Number>
  void write_number(Number number) {
    json_ += std::isfinite(static_cast<double>(number)) ? fmt::format("{}", number) : "null";
  }

  void write_enum(const google::protobuf::EnumDescriptor& type, int number) {
    const google::protobuf::EnumValueDescriptor* value = type.FindValueByNumber(number);
    const std::string name = value != nullptr ? short_enum_name(*value) : "";
    return name.empty() ? write_number(number) : append_json_string(json_, name);
  }

  void write_kubernetes_time(const k8s::io::apimachinery::pkg::apis::meta::v1::Time& time) {
    constexpr std::int64_t year_10000 = 253'402'300'800;
    if (time.seconds() <= 0 || time.seconds() >= year_10000) {
      json_ += "null";
      return;
    }
    std::string text = format_time(Time(std::chrono::seconds(time.seconds())));
    append_json_string(json_, text.erase(text.find('.')) + 'Z');
  }

  // The bytes came from outside, so they are parsed rather than pasted in.
  void write_raw(std::string_view raw) {
    const Result<DocumentPtr> parsed = parse_json_document(raw, {});
    json_ += parsed ? to_json_text(Value(parsed->get(), 0)) : "null";
  }

  void begin_item() {
    if (json_.back() != '{' && json_.back() != '[') json_ += ',';
  }

  void begin_entry(std::string_view key) {
    begin_item();
    append_json_string(json_, key);
    json_ += ':';
  }

  const JsonStyle& style_;
  std::string json_;
};

}  // namespace

std::string to_json(const Message& message, const JsonStyle& style) {
  MessageWriter writer(style);
  writer.write(message, shape_of(*message.GetDescriptor()));
  return writer.finish();
}

}  // namespace berth::spec
