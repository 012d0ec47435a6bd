// HTML and SVG in which users' text stays text.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace flyball {

class Markup {
 public:
  using Attributes = std::vector<std::pair<const char*, std::string>>;

  // NOLINTBEGIN(google-explicit-constructor)
  Markup() = default;
  Markup(const std::string& text);
  Markup(const char* text) : Markup(std::string(text)) {}
  // NOLINTEND(google-explicit-constructor)

  static Markup Element(const char* tag, const Attributes& attributes,
                        const std::vector<Markup>& children = {});
  // Only for what is compiled into the program.
  static Markup Trusted(std::string_view source);

  const std::string& source() const { return source_; }

 private:
  std::string source_;
};

}  // namespace flyball
