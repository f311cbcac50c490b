#include "spec/wire/queue_edit.h"

#include <google/protobuf/util/message_differencer.h>

namespace berth::spec {
namespace {

bool agree_in(const google::protobuf::FieldDescriptor* field, const google::protobuf::Message& one,
              const google::protobuf::Message& other) {
  const std::vector fields{field};
  return google::protobuf::util::MessageDifferencer().CompareWithFields(one, other, fields, fields);
}

Status move_edited_fields(const google::protobuf::Message& before, google::protobuf::Message& after,
                          google::protobuf::Message& current) {
  const google::protobuf::Reflection& access = *current.GetReflection();
  for (int index = 0; index < current.GetDescriptor()->field_count(); ++index) {
    const google::protobuf::FieldDescriptor* field = current.GetDescriptor()->field(index);
    if (agree_in(field, before, after) || agree_in(field, current, after)) continue;
    if (field->message_type() != nullptr && !field->is_repeated()) {
      BERTH_TRY(move_edited_fields(access.GetMessage(before, field),
                                   *access.MutableMessage(&after, field),
                                   *access.MutableMessage(&current, field)));
    } else if (agree_in(field, before, current)) {
      access.SwapFields(&current, &after, {field});
    } else {
      return fail(ErrorCode::failed_precondition,
                  "{}: somebody has changed it since you read it; read the queue again, and redo "
                  "your change",
                  field->json_name());
    }
  }
  return {};
}

}  // namespace

Result<v1::QueueDefinition> apply_queue_edit(v1::QueueDefinition current, v1::QueueEdit edit) {
  if (edit.before().queue().name() != edit.after().queue().name()) {
    return invalid("name: a queue cannot be renamed; give the same in `before` and `after`");
  }
  BERTH_TRY(move_edited_fields(edit.before(), *edit.mutable_after(), current));
  return current;
}

}  // namespace berth::spec
