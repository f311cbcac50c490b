#include "server/rest/openapi.h"

#include <algorithm>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "model/text.h"
#include "spec/wire/message_shape.h"

namespace berth::server {
namespace openapi {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using Json = nlohmann::json;

Json of_type(std::string_view type, std::string_view format = {}) {
  Json schema;
  schema["type"] = type;
  if (!format.empty()) schema["format"] = format;
  return schema;
}

Json reference_to(const std::string& name) {
  Json schema;
  schema["$ref"] = "#/components/schemas/" + name;
  return schema;
}

Json with_body(Json schema, std::string_view description) {
  Json holder;
  holder["description"] = description;
  holder["content"]["application/json"]["schema"] = std::move(schema);
  return holder;
}

Json enum_schema(const google::protobuf::EnumDescriptor& type) {
  const bool by_name = !spec::short_enum_name(*type.value(0)).empty();
  Json schema = of_type(by_name ? "string" : "integer");
  std::vector<std::string> meanings;
  for (int i = 0; i < type.value_count(); ++i) {
    const auto& value = *type.value(i);
    schema["enum"].push_back(by_name ? Json(spec::short_enum_name(value)) : Json(value.number()));
    meanings.push_back(fmt::format("{} is {}", schema["enum"].back().dump(), value.name()));
  }
  schema["description"] = fmt::format("{}", fmt::join(meanings, ", "));
  return schema;
}

// Follows the same shapes that the JSON reader and writer do, so the three cannot disagree.
class SchemaSet {
 public:
  Json refer_to(const Descriptor& type) {
    if (!schemas_.contains(type.full_name())) {
      // Entered first, since a type may contain itself.
      schemas_[type.full_name()] = nullptr;
      schemas_[type.full_name()] = shape_schema(spec::shape_of(type));
    }
    return reference_to(type.full_name());
  }

  Json field_schema(const FieldDescriptor& field) {
    if (!field.is_repeated()) return value_schema(field);
    Json schema = of_type(field.is_map() ? "object" : "array");
    schema[field.is_map() ? "additionalProperties" : "items"] =
        value_schema(field.is_map() ? *field.message_type()->map_value() : field);
    return schema;
  }

  Json take() { return std::move(schemas_); }

 private:
  Json value_schema(const FieldDescriptor& field) {
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return refer_to(*field.message_type());
      case FieldDescriptor::CPPTYPE_ENUM:
        return enum_schema(*field.enum_type());
      case FieldDescriptor::CPPTYPE_STRING:
        return of_type("string", field.type() == FieldDescriptor::TYPE_BYTES ? "byte" : "");
      case FieldDescriptor::CPPTYPE_BOOL:
        return of_type("boolean");
      case FieldDescriptor::CPPTYPE_DOUBLE:
      case FieldDescriptor::CPPTYPE_FLOAT:
        return of_type("number", "double");
      case FieldDescriptor::CPPTYPE_INT32:
        return of_type("integer", "int32");
      default:
        return of_type("integer", "int64");
    }
  }

  Json shape_schema(const spec::MessageShape& shape) {
    if (shape.spelling == spec::Spelling::quantity) return of_type("string", "quantity");
    if (shape.spelling == spec::Spelling::kubernetes_time) return of_type("string", "date-time");
    if (shape.spelling == spec::Spelling::raw_json) return of_type("object");
    if (shape.spelling == spec::Spelling::int_or_string) {
      return {{"oneOf", Json::array({of_type("integer"), of_type("string")})}};
    }
    Json schema = of_type("object");
    for (std::size_t i = 0; i < shape.members.size(); ++i) {
      const auto& member = shape.members[i];
      schema["properties"][shape.keys[i]] =
          member.field != nullptr ? field_schema(*member.field) : shape_schema(*member.shape);
    }
    return schema;
  }

  Json schemas_ = Json::object();
};

Json describe_parameters(const RestRoute& route, SchemaSet& schemas) {
  Json parameters = Json::array();
  const Descriptor& request = *route.method->input_type();
  for (int i = 0; i < request.field_count(); ++i) {
    const FieldDescriptor& field = *request.field(i);
    const bool in_path = std::ranges::count(route.segments, field.name(), field_in_segment) > 0;
    if (!in_path && (route.takes_body || field.message_type() != nullptr)) continue;
    parameters.push_back({{"name", in_path ? field.name() : field.json_name()},
                          {"in", in_path ? "path" : "query"},
                          {"required", in_path},
                          {"schema", schemas.field_schema(field)}});
  }
  return parameters;
}

Json describe_operation(const RestRoute& route, SchemaSet& schemas) {
  const auto& method = *route.method;
  Json operation;
  operation["operationId"] = method.full_name();
  operation["tags"].push_back(method.service()->full_name());
  operation["parameters"] = describe_parameters(route, schemas);
  if (route.takes_body) {
    operation["requestBody"] = with_body(schemas.refer_to(*method.input_type()), "The request.");
  }
  Json reply = schemas.refer_to(*method.output_type());
  if (method.server_streaming()) {
    Json line = of_type("object");
    line["properties"]["result"] = std::move(reply);
    line["properties"]["error"] = reference_to("Error");
    operation["responses"]["200"] = with_body(std::move(line), "A stream: one object a line.");
  } else {
    operation["responses"]["200"] = with_body(std::move(reply), "The reply.");
  }
  operation["responses"]["default"] = with_body(reference_to("Error"), "A refusal or failure.");
  return operation;
}

constexpr std::string_view skeleton = R"({
  "openapi": "3.0.3",
  "info": {"title": "Berth"},
  "security": [{"basic": []}, {"bearer": []}, {}],
  "components": {
    "securitySchemes": {
      "basic": {"type": "http", "scheme": "basic"},
      "bearer": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}
    },
    "schemas": {
      "Error": {
        "type": "object",
        "properties": {
          "error": {"type": "string"},
          "message": {"type": "string"},
          "code": {"type": "integer", "description": "A gRPC status code."}
        }
      }
    }
  }
})";

}  // namespace
}  // namespace openapi

std::string describe_routes(std::span<const RestRoute> routes) {
  auto document = nlohmann::json::parse(openapi::skeleton);
  document["info"]["version"] = BERTH_VERSION;
  openapi::SchemaSet schemas;
  for (const RestRoute& route : routes) {
    document["paths"][route.pattern][lower_case(route.verb)] =
        openapi::describe_operation(route, schemas);
  }
  document["components"]["schemas"].update(schemas.take());
  return document.dump();
}

}  // namespace berth::server
