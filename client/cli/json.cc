#include "client/cli/json.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "client/cli/terminal.h"

namespace flyball {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

using Value = nlohmann::ordered_json;

// Whole numbers print without a point. nlohmann prints what is not finite as null.
Value Number(double number) {
  const bool is_whole = std::abs(number) < 1e15 && number == std::trunc(number);
  return is_whole ? Value(static_cast<std::int64_t>(number)) : Value(number);
}

Value Fields(const Message& message);

// One value of a field. Unlike in protobuf's mapping, 64-bit counts stay numbers.
Value Element(const Message& message, const FieldDescriptor* field, int index) {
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
      return Number(FLYBALL_GET(Double));
    case FieldDescriptor::CPPTYPE_FLOAT:
      return Number(FLYBALL_GET(Float));
    case FieldDescriptor::CPPTYPE_BOOL:
      return FLYBALL_GET(Bool);
    case FieldDescriptor::CPPTYPE_ENUM:
      return std::string(FLYBALL_GET(Enum)->name());
    case FieldDescriptor::CPPTYPE_STRING:
      return field->type() == FieldDescriptor::TYPE_BYTES ? absl::Base64Escape(FLYBALL_GET(String))
                                                          : FLYBALL_GET(String);
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return Fields(FLYBALL_GET(Message));
  }
#undef FLYBALL_GET
  return {};
}

Value Field(const Message& message, const FieldDescriptor* field) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  if (!field->is_repeated()) {
    const bool absent = field->has_presence() && !fields.HasField(message, field);
    return absent ? Value() : Element(message, field, 0);
  }
  Value items = Value::array();
  for (int i = 0; i < fields.FieldSize(message, field); ++i)
    items.push_back(Element(message, field, i));
  if (!field->is_map()) return items;
  std::map<std::string, Value> entries;
  for (const Value& entry : items) entries[entry["key"]] = entry["value"];
  return entries;
}

Value Fields(const Message& message) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  // Protobuf's own mapping suits its well-known types.
  if (std::string text; type.file()->package() == "google.protobuf") {
    return google::protobuf::util::MessageToJsonString(message, &text).ok() ? Value::parse(text)
                                                                            : Value();
  }
  Value object = Value::object();
  for (int i = 0; i < type.field_count(); ++i)
    object[std::string(type.field(i)->name())] = Field(message, type.field(i));
  return object;
}

}  // namespace

Json::Json() : value_(std::make_shared<Value>()) {}
Json::Json(const std::string& text) : value_(std::make_shared<Value>(text)) {}
Json::Json(double number) : value_(std::make_shared<Value>(Number(number))) {}
Json::Json(std::int64_t number) : value_(std::make_shared<Value>(number)) {}
Json::Json(std::uint64_t number) : value_(std::make_shared<Value>(number)) {}
Json::Json(bool truth) : value_(std::make_shared<Value>(truth)) {}
Json::Json(const Message& message) : value_(std::make_shared<Value>(Fields(message))) {}

Json Json::Object(const Members& members) {
  Json object;
  *object.value_ = Value::object();
  return object.With(members);
}

Json Json::Array(const std::vector<Json>& items) {
  Json array;
  Value::array_t values(items.size());
  std::ranges::transform(items, values.begin(), [](const Json& item) { return *item.value_; });
  *array.value_ = std::move(values);
  return array;
}

Json Json::With(const Members& members) const {
  Json object;
  *object.value_ = *value_;
  for (const auto& [name, member] : members) (*object.value_)[name] = *member.value_;
  return object;
}

Json Json::With(const Message& message) const {
  Json object = With(Members());
  object.value_->update(Fields(message));
  return object;
}

std::string Json::text() const {
  // With an indent of 0, colons get a space, and no string holds a bare line break.
  std::string text = value_->dump(0, ' ', false, Value::error_handler_t::replace);
  for (size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '\n' && text[i - 1] == ',') text[i] = ' ';
  }
  std::erase(text, '\n');
  return text;
}

void PrintJson(const Json& value) { PrintRaw(value.text() + "\n"); }

absl::Status EndWithJson(const Json& value) {
  PrintJson(value);
  return FlushOutput();
}

JsonRows::JsonRows(const std::vector<std::string>& names)
    : frame_(Json::Object({{"columns", Json::ArrayOf(names)}, {"rows", Json::Array({})}}).text()) {}

void JsonRows::Set(size_t column, double number) { (*row_.value_)[column] = Number(number); }

void JsonRows::Set(size_t column, const std::string& text) { (*row_.value_)[column] = text; }

void JsonRows::Print(const Json& row) {
  PrintRaw(std::exchange(begun_, true) ? ",\n" : frame_.substr(0, frame_.rfind(']')) + "\n");
  PrintRaw(row.text());
}

void JsonRows::Finish() { PrintRaw(frame_.substr(begun_ ? frame_.rfind(']') : 0) + "\n"); }

}  // namespace flyball
