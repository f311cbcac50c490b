#include "spec/wire/message_shape.h"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

#include <absl/strings/ascii.h>

#include "berth/v1/options.pb.h"

namespace berth::spec {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

Spelling spelling_of(std::string_view type) {
  if (type == "k8s.io.apimachinery.pkg.api.resource.Quantity") return Spelling::quantity;
  if (type == "k8s.io.apimachinery.pkg.util.intstr.IntOrString") return Spelling::int_or_string;
  if (type == "k8s.io.apimachinery.pkg.apis.meta.v1.Time") return Spelling::kubernetes_time;
  if (type == "k8s.io.apimachinery.pkg.apis.meta.v1.FieldsV1") return Spelling::raw_json;
  if (type == "google.protobuf.Timestamp") return Spelling::timestamp;
  return Spelling::object;
}

class ShapeCatalogue {
 public:
  const MessageShape& find(const Descriptor& type) {
    const std::lock_guard lock(mutex_);
    return build(type);
  }

 private:
  const MessageShape& build(const Descriptor& type) {
    const auto [entry, is_new] = by_type_.try_emplace(&type);
    MessageShape& shape = entry->second;
    if (is_new) {
      shape.spelling = spelling_of(type.full_name());
      shape.is_kubernetes = type.full_name().starts_with("k8s.");
      add_fields(shape, type, {});
    }
    return shape;
  }

  void add_fields(MessageShape& shape, const Descriptor& type,
                  const std::vector<const FieldDescriptor*>& via) {
    std::map<std::string, MessageShape*> wrappers;
    for (int i = 0; i < type.field_count(); ++i) {
      const FieldDescriptor* field = type.field(i);
      if (field->options().GetExtension(v1::json_inline)) {
        std::vector<const FieldDescriptor*> deeper = via;
        deeper.push_back(field);
        add_fields(shape, *field->message_type(), deeper);
        continue;
      }
      MessageShape* holder = &shape;
      if (const std::string& key = field->options().GetExtension(v1::json_wrapper); !key.empty()) {
        if (!wrappers.contains(key)) {
          wrappers[key] = &wrappers_.emplace_back();
          shape.keys.push_back(key);
          shape.members.push_back({.shape = wrappers[key]});
        }
        holder = wrappers[key];
      }
      const FieldDescriptor* value = field->is_map() ? field->message_type()->map_value() : field;
      const MessageShape::Member member{
          .field = field,
          .shape = value->message_type() != nullptr ? &build(*value->message_type()) : nullptr,
          .via = via,
          .keeps_zero = shape.is_kubernetes ? field->options().GetExtension(v1::nullable)
                                            : field->has_presence()};
      holder->keys.push_back(field->json_name());
      holder->members.push_back(member);
    }
  }

  std::mutex mutex_;
  std::map<const Descriptor*, MessageShape> by_type_;
  std::deque<MessageShape> wrappers_;
};

}  // namespace

const MessageShape& shape_of(const Descriptor& type) {
  // Never destroyed, since other threads may still use it while the program exits.
  static auto* const catalogue = new ShapeCatalogue;
  return catalogue->find(type);
}

std::string short_enum_name(const google::protobuf::EnumValueDescriptor& value) {
  constexpr std::string_view prefix = "RETRY_ACTION_";
  if (!value.name().starts_with(prefix)) return {};
  return value.name()[prefix.size()] +
         absl::AsciiStrToLower(value.name().substr(prefix.size() + 1));
}

}  // namespace berth::spec
