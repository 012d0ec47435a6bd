#include "client/cli/json.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "client/cli/terminal.h"
#include "control/rig/number.h"

namespace flyball {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// Protobuf's own mapping, which suits its well-known types.
std::string Canonical(const Message& message) {
  std::string text;
  return google::protobuf::util::MessageToJsonString(message, &text).ok() ? text : "null";
}

// One value of a field. Unlike in protobuf's mapping, 64-bit counts stay numbers.
Json Element(const Message& message, const FieldDescriptor* field, int index) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
#define FLYBALL_GET(Type)                                                 \
  (field->is_repeated() ? fields.GetRepeated##Type(message, field, index) \
                        : fields.Get##Type(message, field))
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return FLYBALL_GET(Int32);
    case FieldDescriptor::CPPTYPE_INT64:
      return FLYBALL_GET(Int64);
    case FieldDescriptor::CPPTYPE_UINT32:
      return FLYBALL_GET(UInt32);
    case FieldDescriptor::CPPTYPE_UINT64:
      return FLYBALL_GET(UInt64);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return FLYBALL_GET(Double);
    case FieldDescriptor::CPPTYPE_FLOAT:
      return double{FLYBALL_GET(Float)};
    case FieldDescriptor::CPPTYPE_BOOL:
      return FLYBALL_GET(Bool);
    case FieldDescriptor::CPPTYPE_ENUM:
      return std::string(FLYBALL_GET(Enum)->name());
    case FieldDescriptor::CPPTYPE_STRING:
      return field->type() == FieldDescriptor::TYPE_BYTES ? absl::Base64Escape(FLYBALL_GET(String))
                                                          : FLYBALL_GET(String);
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return FLYBALL_GET(Message);
  }
#undef FLYBALL_GET
  return {};
}

Json Field(const Message& message, const FieldDescriptor* field) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  if (!field->is_repeated()) {
    const bool absent = field->has_presence() && !fields.HasField(message, field);
    return absent ? Json() : Element(message, field, 0);
  }
  std::vector<Json> items;
  std::map<std::string, Json> entries;
  for (int i = 0; i < fields.FieldSize(message, field); ++i) {
    if (field->is_map()) {
      const Message& entry = fields.GetRepeatedMessage(message, field, i);
      const google::protobuf::Descriptor& type = *entry.GetDescriptor();
      entries[entry.GetReflection()->GetString(entry, type.map_key())] =
          Element(entry, type.map_value(), 0);
    } else {
      items.push_back(Element(message, field, i));
    }
  }
  return field->is_map() ? Json::Object({entries.begin(), entries.end()}) : Json::Array(items);
}

}  // namespace

Json::Json(const std::string& text)
    : text_(nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) {}

Json::Json(double number) : text_(std::isfinite(number) ? FormatNumber(number) : "null") {}

Json::Json(const Message& message) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  if (type.file()->package() == "google.protobuf") {
    text_ = Canonical(message);
    return;
  }
  *this = Object({}).With(message);
}

Json Json::Object(const Members& members) {
  Json empty;
  empty.text_ = "{}";
  return empty.With(members);
}

Json Json::Array(const std::vector<Json>& items) {
  Json array;
  array.text_ = "[";
  for (const Json& item : items) array.text_ += (&item == items.data() ? "" : ", ") + item.text_;
  array.text_ += "]";
  return array;
}

Json Json::With(const Members& members) const {
  Json object = *this;
  object.text_.pop_back();
  for (const auto& [name, value] : members) {
    object.text_ += (object.text_ == "{" ? "" : ", ") + Json(name).text_ + ": " + value.text_;
  }
  object.text_ += "}";
  return object;
}

Json Json::With(const Message& message) const {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  Members members;
  for (int i = 0; i < type.field_count(); ++i) {
    members.emplace_back(type.field(i)->name(), Field(message, type.field(i)));
  }
  return With(members);
}

void PrintJson(const Json& value) { PrintRaw(value.text() + "\n"); }

}  // namespace flyball
