// [task], its tracks and [task.irl].
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "control/rig/number.h"
#include "control/rig/rig_tables.h"

namespace flyball {
namespace {

std::vector<std::string> Numbered(const char* letter, std::size_t count) {
  std::vector<std::string> names;
  for (std::size_t i = 1; i <= count; ++i) names.push_back(absl::StrCat(letter, i));
  return names;
}

// A symmetric n×n matrix from itself or its diagonal; the identity by default.
std::vector<double> ParseWeights(const TomlSection& irl, const char* key, std::size_t n,
                                 const char* each, bool definite) {
  std::vector<double> given = irl.Has(key) ? irl.Numbers(key) : std::vector<double>(n, 1.0);
  const bool full = irl.HasRows(key);
  if (given.size() != (full ? n * n : n)) {
    irl.Fail(key, absl::StrCat("`", key, "` must be a list of ", n, " numbers, one per ", each,
                               ", or a matrix of ", n, " by ", n, "."));
    return {};
  }
  std::vector<double> matrix = full ? given : std::vector<double>(n * n);
  bool valid = true;
  for (std::size_t i = 0; i < n; ++i) {
    if (!full) matrix[i * n + i] = given[i];
    valid &= definite ? matrix[i * n + i] > 0 : matrix[i * n + i] >= 0;
    for (std::size_t j = 0; j < i; ++j) valid &= matrix[i * n + j] == matrix[j * n + i];
  }
  if (!valid) {
    irl.Fail(key, absl::StrCat("`", key, "` must be symmetric, and its diagonal ",
                               definite ? "positive." : "not negative."));
  }
  return matrix;
}

std::vector<std::string> ParseGenerator(const TomlSection& irl, std::size_t n) {
  if (!irl.Has("generator")) return std::vector<std::string>(n, "0");
  std::vector<std::string> rates;
  if (!irl.HasRows("generator")) {
    rates = irl.Formulas("generator");
    for (const std::string& rate : rates) CheckFormula(irl, "generator", rate, Numbered("r", n));
  } else if (const std::vector<double> matrix = irl.Numbers("generator"); matrix.size() == n * n) {
    rates.assign(n, "0");
    for (std::size_t k = 0; k < matrix.size(); ++k) {
      if (matrix[k] == 0) continue;
      absl::StrAppend(&rates[k / n], " + (", FormatNumber(matrix[k]), ")*r", k % n + 1);
    }
  }
  if (rates.size() != n) {
    irl.Fail("generator",
             absl::StrCat("`generator` must be a matrix of ", n, " by ", n,
                          ", or one formula for each of the ", n, " tracked outputs."));
  }
  return rates;
}

IrlTask ParseIrl(const TomlSection& irl, std::size_t states, std::size_t inputs) {
  IrlTask task{.generator = ParseGenerator(irl, states),
               .Q = ParseWeights(irl, "Q", states, "tracked output", false),
               .R = ParseWeights(irl, "R", inputs, "input", true),
               .gamma = irl.NeedNumber("gamma", kNotNegative),
               .eta = irl.Number("eta", kNotNegative).value_or(0),
               .omega_max = irl.Formula("omega_max").value_or("0")};
  std::vector<std::string> variables = Numbered("e", states);
  for (const std::string& name : Numbered("r", states)) variables.push_back(name);
  CheckFormula(irl, "omega_max", task.omega_max, variables);
  return task;
}

Track ParseTrack(const TomlSection& section, const Rig& rig) {
  const std::optional<int> output = section.Need("output").Choice("output", NamesOf(rig.outputs));
  const Track track{.output = output.value_or(0),
                    .min = section.NeedNumber("min"),
                    .max = section.NeedNumber("max"),
                    .weight = section.Number("weight", kPositive).value_or(1)};
  if (track.min >= track.max) section.Fail("max", "A track's `max` must be above its `min`.");
  if (!output) return track;
  const Output& limits = rig.outputs[*output];
  if (limits.disturbance) {
    section.Fail("output", absl::StrCat("`", limits.name, "` is a disturbance, which no input ",
                                        "moves, so it cannot be tracked."));
  } else if (limits.wraps == 0 && (track.min < limits.min || track.max > limits.max)) {
    section.Fail(track.min < limits.min ? "min" : "max",
                 absl::StrCat("References for `", limits.name, "` must stay within its limits, ",
                              FormatNumber(limits.min), " to ", FormatNumber(limits.max),
                              ", or they would trip the run."));
  }
  return track;
}

}  // namespace

Task ParseTask(const TomlSection& section, const Rig& rig) {
  Task task;
  for (const TomlSection& entry : section.Tables("track", kMaxSignals)) {
    const Track track = ParseTrack(entry, rig);
    if (std::ranges::count(task.tracks, track.output, &Track::output) > 0) {
      entry.Fail("output", "This output is tracked twice. Remove one [[task.track]].");
    }
    task.tracks.push_back(track);
  }
  if (const TomlSection irl = section.Table("irl"); irl.present()) {
    section.Need("track", "[task.irl] needs a [[task.track]] for every state.");
    task.irl = ParseIrl(irl, task.tracks.size(), rig.inputs.size());
    task.preview = 0;
  }
  task.preview = section.Integer("preview", 0, kMaxPreview).value_or(task.preview);
  task.move_weight = section.Number("move_weight", kNotNegative).value_or(task.move_weight);
  task.settling_time_s = section.Number("settling_time_s", kPositive);
  task.aggressiveness = section.Number("aggressiveness", {0, 1});
  if (section.Has("move_weight") + section.Has("settling_time_s") + section.Has("aggressiveness") >
      1) {
    section.Fail(section.Has("aggressiveness") ? "aggressiveness" : "settling_time_s",
                 "Keep only one of `move_weight`, `settling_time_s` and `aggressiveness`.");
  }
  return task;
}

}  // namespace flyball
