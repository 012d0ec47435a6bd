#include "client/report/markup.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/cli/terminal.h"

namespace flyball {

Markup::Markup(const std::string& text)
    : source_(absl::StrReplaceAll(
          Printable(text), {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}})) {}

Markup Markup::Element(const char* tag, const Attributes& attributes,
                       const std::vector<Markup>& children) {
  Markup element;
  std::string& source = element.source_;
  absl::StrAppend(&source, "<", tag);
  for (const auto& [name, value] : attributes) {
    absl::StrAppend(&source, " ", name, "=\"", Markup(value).source_, "\"");
  }
  source += '>';
  for (const Markup& child : children) source += child.source_;
  absl::StrAppend(&source, "</", tag, ">\n");
  return element;
}

Markup Markup::Trusted(std::string_view source) {
  Markup markup;
  markup.source_ = source;
  return markup;
}

}  // namespace flyball
