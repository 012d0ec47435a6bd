#include "client/logs/text/survey.h"

#include <map>

#include "absl/strings/str_format.h"
#include "client/logs/words.h"
#include "control/rig/status.h"

namespace flyball {

constexpr size_t kMaxCells = size_t{1} << 17;

absl::StatusOr<Survey> MakeSurvey(RowReader& head, int64_t after_line) {
  struct Votes {
    size_t first_row = 0;
    double weight = 0;
  };
  // A shape is the columns with values, and whether a word leads, as in "SampleTime,50".
  std::map<std::pair<std::vector<size_t>, bool>, Votes> shapes;
  const Dialect& dialect = head.dialect();
  Survey survey = {head.path()};
  TextRow text;
  for (size_t cells = 0; cells < kMaxCells && head.Next(text); cells += text.cells.size()) {
    if (text.filled() <= dialect.stamped) continue;
    SurveyedRow& row =
        survey.rows.emplace_back(SurveyedRow{text.line.number,
                                             text.is_comment,
                                             std::string(dialect.Body(text.line.text)),
                                             {text.cells.begin(), text.cells.end()}});
    std::vector<size_t> values;
    for (size_t c = 0, filled = text.filled(); c < filled; ++c) {
      row.cells.push_back(Examine(text.cells[c], dialect.time_format));
      if (row.cells[c].is_value() && c >= dialect.stamped) values.push_back(c);
    }
    if (row.is_comment || row.line <= after_line || values.empty()) continue;
    const bool word_leads = row.kind(dialect.stamped) == CellKind::kText;
    const double weight = values.size() * (word_leads ? 0.01 : 1);
    shapes.try_emplace({std::move(values), word_leads}, Votes{survey.rows.size() - 1})
        .first->second.weight += weight;
  }
  RETURN_IF_ERROR(head.status());
  if (survey.rows.empty()) return absl::InvalidArgumentError(survey.path + " is empty.");
  if (shapes.empty()) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s has no rows of numbers up to line %d (%s). If it should have, give --separator.",
        survey.path, survey.rows.back().line, Quoted(survey.rows.back().body)));
  }
  const auto best =
      std::ranges::max_element(shapes, {}, [](const auto& shape) { return shape.second.weight; });
  survey.core = best->first.first;
  survey.typical = best->second.first_row;
  for (SurveyedRow& row : survey.rows) {
    for (const size_t c : survey.core) {
      row.values += !row.is_comment && c < row.cells.size() && row.cells[c].is_value();
      row.words += row.kind(c) == CellKind::kText;
    }
  }
  return survey;
}

}  // namespace flyball
