#include "client/logs/text/survey.h"

#include <algorithm>
#include <map>

namespace flyball {

size_t Survey::Values(const SurveyedRow& row) const {
  if (row.row->is_comment) return 0;
  return std::ranges::count_if(core, [&](size_t column) {
    return column < row.clues.size() && row.clues[column].is_value();
  });
}

size_t Survey::Words(const SurveyedRow& row) const {
  return std::ranges::count_if(core, [&](size_t c) { return row.kind(c) == CellKind::kText; });
}

Survey MakeSurvey(std::span<const TextRow> head, const Dialect& dialect, int64_t after_line) {
  struct Votes {
    size_t first_row = 0;
    double weight = 0;
  };
  // A shape is the columns with values, and whether a word leads, as in "SampleTime,50".
  std::map<std::pair<std::vector<size_t>, bool>, Votes> shapes;
  Survey survey;
  for (const TextRow& row : head) {
    size_t width = row.cells.size();
    while (width > 0 && row.cells[width - 1].empty()) --width;
    if (width <= dialect.stamped) continue;
    SurveyedRow& surveyed = survey.rows.emplace_back(SurveyedRow{&row});
    std::vector<size_t> values;
    for (size_t c = 0; c < width; ++c) {
      if (surveyed.clues.emplace_back(Examine(row.cells[c])).is_value()) values.push_back(c);
    }
    if (row.is_comment || row.line.number <= after_line || values.size() <= dialect.stamped)
      continue;
    const bool word_leads = surveyed.kind(dialect.stamped) == CellKind::kText;
    const double weight = values.size() * (word_leads ? 0.01 : 1);
    shapes.try_emplace({std::move(values), word_leads}, Votes{survey.rows.size() - 1})
        .first->second.weight += weight;
  }
  const auto best =
      std::ranges::max_element(shapes, {}, [](const auto& shape) { return shape.second.weight; });
  if (best != shapes.end()) {
    survey.core = best->first.first;
    survey.typical = best->second.first_row;
  }
  return survey;
}

}  // namespace flyball
