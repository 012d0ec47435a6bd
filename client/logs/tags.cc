#include "client/logs/tags.h"

#include <algorithm>
#include <set>
#include <string>
#include <string_view>

#include "client/logs/words.h"

namespace flyball {

std::optional<Tags> FindTags(const Log& log, const LogBlock& first) {
  const std::vector<LogColumn>& columns = log.columns();
  const auto names = std::ranges::find_if(columns, [](const LogColumn& column) {
    return column.is_text &&
           IsOneOf(NameKey(column.header), {"tag", "tagname", "tagpath", "varname", "variable",
                                            "name", "signal", "channel", "sensor", "field"});
  });
  const auto values = std::ranges::find_if(columns, [](const LogColumn& column) {
    return !column.is_text && IsOneOf(NameKey(column.header), {"value", "varvalue", "val"});
  });
  if (names == columns.end() || values == columns.end()) return {};

  Tags tags = {static_cast<size_t>(names - columns.begin()),
               static_cast<size_t>(values - columns.begin())};
  std::set<std::string_view> seen = {""};
  for (const std::string& name : first.text[tags.name_column]) {
    if (!seen.insert(name).second) continue;
    tags.names.push_back({.header = name, .unit = SplitHeading(name).unit});
  }
  if (tags.names.size() < 2) return {};
  return tags;
}

}  // namespace flyball
