#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "client/api/operands.h"
#include "client/cli/json.h"
#include "client/cli/terminal.h"
#include "client/commands/commands.h"
#include "control/rig/number.h"
#include "control/runtime/policy_controller.h"

namespace flyball {
namespace {

constexpr std::size_t kMaxLineBytes = 16 << 20;

// Turns lines of observations into lines of commands.
bool MeansMissing(std::string_view cell) {
  absl::string_view word = absl::StripAsciiWhitespace({cell.data(), cell.size()});
  absl::ConsumePrefix(&word, "-");  // As C prints it.
  return absl::EqualsIgnoreCase(word, "nan");
}

class StepFilter {
 public:
  StepFilter(PolicyController& controller, bool json)
      : controller_(controller),
        outputs_(controller.policy().signature.outputs.size()),
        inputs_(controller.policy().signature.inputs.size()),
        json_(json),
        command_(inputs_) {}

  absl::Status Answer(absl::string_view line, std::string& answers) {
    if (++line_number_ == 1) absl::ConsumePrefix(&line, "\uFEFF");
    if (absl::StripAsciiWhitespace(line).empty()) return absl::OkStatus();
    RETURN_IF_ERROR(Parse({line.data(), line.size()}));
    const std::span<const double> values = values_;
    controller_.Step({values.first(outputs_), values.subspan(outputs_, inputs_),
                      values.subspan(outputs_ + inputs_)},
                     command_);
    if (!std::ranges::all_of(command_, [](double value) { return std::isfinite(value); })) {
      return absl::AbortedError(
          absl::StrFormat("Line %d: the policy's command is not finite.", line_number_));
    }
    if (json_) {
      answers += Json::ArrayOf(command_).text() + "\n";
      return absl::OkStatus();
    }
    for (const double value : command_) {
      AppendNumber(value, answers);
      answers += ',';
    }
    answers.back() = '\n';
    return absl::OkStatus();
  }

 private:
  absl::Status Parse(std::string_view line) {
    values_.clear();
    for (std::size_t start = 0, end = 0; end != line.npos; start = end + 1) {
      end = line.find(',', start);
      const std::string_view cell = line.substr(start, end - start);
      std::optional<double> value = ParseNumber(cell);
      if (!value && values_.size() < outputs_ && MeansMissing(cell)) value = NAN;
      if (!value) {
        return absl::InvalidArgumentError(
            absl::StrFormat("Line %d: value %d, \"%s\", is not a finite number.", line_number_,
                            values_.size() + 1, Shortened(cell, 40)));
      }
      values_.push_back(*value);
    }
    const Policy& policy = controller_.policy();
    const std::size_t expected = outputs_ + inputs_ + policy.reference_size();
    if (values_.size() == expected) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrFormat(
        "Line %d has %d values, but this policy takes %d: %d measured, %d applied, then %d "
        "tracked for now and for each of the next %d samples.",
        line_number_, values_.size(), expected, outputs_, inputs_, policy.tracks.size(),
        policy.preview));
  }

  PolicyController& controller_;
  const std::size_t outputs_;
  const std::size_t inputs_;
  const bool json_;
  std::vector<double> values_;
  std::vector<double> command_;
  std::int64_t line_number_ = 0;
};

// Answers every whole line that has arrived before it waits for more, with one write for them all.
absl::Status Serve(StepFilter& filter) {
  std::string pending, answers;
  char buffer[1 << 16];
  for (bool open = true; open; answers.clear()) {
    const ssize_t count = read(STDIN_FILENO, buffer, sizeof buffer);
    if (count < 0) return FileError("read", "standard input");
    open = count > 0;
    pending += open ? std::string_view(buffer, count) : "\n";
    absl::Status status;
    std::size_t start = 0;
    for (std::size_t end; status.ok() && (end = pending.find('\n', start)) != std::string::npos;
         start = end + 1) {
      status = filter.Answer({pending.data() + start, end - start}, answers);
    }
    pending.erase(0, start);
    if (!WriteAll(STDOUT_FILENO, answers)) return FileError("write", "standard output");
    RETURN_IF_ERROR(status);
    if (pending.size() > kMaxLineBytes) {
      return absl::InvalidArgumentError("A line is longer than 16 MiB.");
    }
  }
  return absl::OkStatus();
}

absl::Status Step(const Arguments& arguments) {
  ASSIGN_OR_RETURN(Policy policy, LoadPolicy(arguments, arguments.Text("POLICY")));
  if (!policy.verdict.accepted)
    Warn("This policy did not pass validation. " + policy.verdict.reason);
  ASSIGN_OR_RETURN(const auto controller, PolicyController::Create(std::move(policy)));
  StepFilter filter(*controller, arguments.json());
  return Serve(filter);
}

}  // namespace

Command PolicyStepCommand() {
  return {
      .name = "policy step",
      .summary = "Run a policy as a filter, for use with any simulator",
      .details =
          "Each input line holds comma-separated numbers: the measured outputs; the inputs applied "
          "in the previous sample; then the tracked outputs' references for now and for each of "
          "the next `preview` samples. All are in rig-file order and engineering units. Each line "
          "is answered at once with a line of commands (with --json, an array). No supervisor "
          "runs.",
      .example = "echo 1.9,6.2,2.0 | flyball policy step tank.policy   # with preview = 0",
      .parameters = {{"POLICY", kModelHelp, Takes::kPath, kRequired}},
      .run = Step,
  };
}

}  // namespace flyball
