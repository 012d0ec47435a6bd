#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace google::protobuf {
class Message;
}

namespace flyball {

// A JSON value, for `--json`. It keeps nlohmann's header, which is slow to compile, out of the
// commands:
//
//   PrintJson(Json::Object({{"id", id}, {"rows", 12}}));
class Json {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Json();  // null
  Json(const std::string& text);
  Json(const char* text) : Json(std::string(text)) {}
  Json(double number);  // null unless finite.
  Json(std::int64_t number);
  Json(std::uint64_t number);
  Json(std::integral auto number) : Json(static_cast<std::int64_t>(number)) {}
  Json(bool truth);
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

  // On one line.
  std::string text() const;

 private:
  friend class JsonRows;

  std::shared_ptr<nlohmann::ordered_json> value_;  // Never changed once it is shared.
};

void PrintJson(const Json& value);
// For a command that has no more to do.
absl::Status EndWithJson(const Json& value);

// Prints an array a row at a time, since there may be millions.
class JsonRows {
 public:
  JsonRows() = default;
  // In {"columns": [names], "rows": [[values], ...]}.
  explicit JsonRows(const std::vector<std::string>& names);

  void Print(const Json& row);
  // The quick way, for rows of cells.
  void Set(std::size_t column, double number);
  void Set(std::size_t column, const std::string& text);
  void PrintRow() { Print(row_); }
  void Finish();

 private:
  Json row_;
  // The text around the rows. None is printed before the first, so an early error prints nothing.
  std::string frame_ = Json::Array({}).text();
  bool begun_ = false;
};

}  // namespace flyball
