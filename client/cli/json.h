#pragma once

#include <concepts>
#include <string>
#include <utility>
#include <vector>

namespace google::protobuf {
class Message;
}

namespace flyball {

// A JSON value, for `--json`:
//
//   PrintJson(Json::Object({{"id", id}, {"rows", 12}}));
class Json {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Json() = default;  // null
  Json(const std::string& text);
  Json(const char* text) : Json(std::string(text)) {}
  Json(double number);  // null unless finite.
  Json(std::integral auto number) : text_(std::to_string(number)) {}
  Json(bool truth) : text_(truth ? "true" : "false") {}
  // With the fields' names as in the .proto file, defaults included, and numbers as numbers.
  Json(const google::protobuf::Message& message);
  // NOLINTEND(google-explicit-constructor)

  using Members = std::vector<std::pair<std::string, Json>>;
  static Json Object(const Members& members);
  static Json Array(const std::vector<Json>& items);
  static Json ArrayOf(const auto& range) { return Array({range.begin(), range.end()}); }

  // This object with more members.
  Json With(const Members& members) const;
  Json With(const google::protobuf::Message& message) const;

  const std::string& text() const { return text_; }

 private:
  std::string text_ = "null";
};

void PrintJson(const Json& value);

}  // namespace flyball
