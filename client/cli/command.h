// A command of `flyball`, described once. Parsing, help, completion and man pages follow from it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace flyball {

// What a parameter takes. Values are checked before the command runs.
enum class Takes {
  kText,
  kPath,      // A file that is read, or a word that may name one. Any bytes, but not none.
  kOutput,    // A file that can be written, and that no kPath of the command names.
  kNothing,   // A flag.
  kNumber,    // Finite.
  kCount,     // A whole number from 0.
  kDuration,  // Positive, such as 90s, 2m30s, 1.5h or 7d. A bare number means seconds.
  kOffset,    // The same, of any sign.
};

struct Parameter {
  // An argument, "RIG", or an option with its placeholder if it takes a value, "--out FILE".
  // Ending in "..." lets it repeat.
  std::string usage;
  std::string help;
  Takes takes = Takes::kText;
  bool required = false;

  std::string name() const;  // "RIG" or "--out".
  bool is_option() const { return usage.starts_with("-"); }
  bool repeats() const { return usage.ends_with("..."); }
};

inline constexpr bool kRequired = true;

// The lists, one after another.
std::vector<Parameter> Join(const std::vector<std::vector<Parameter>>& lists);

// What the user typed, by Parameter::name.
class Arguments {
 public:
  using Values = std::map<std::string, std::vector<std::string>>;

  Arguments() = default;
  explicit Arguments(Values values) : values_(std::move(values)) {}

  bool Has(const std::string& name) const { return values_.contains(name); }
  std::string Text(const std::string& name, std::string fallback = "") const;
  std::vector<std::string> All(const std::string& name) const;
  std::optional<double> Number(const std::string& name) const;
  std::optional<std::int64_t> Count(const std::string& name) const;
  std::optional<double> Seconds(const std::string& name) const;

  // The values of an option that takes NAME=VALUE.
  absl::StatusOr<std::map<std::string, std::string>> Pairs(const std::string& name) const;

  bool json() const { return Has("--json"); }

 private:
  Values values_;
};

struct Command {
  std::string name;     // One word, or a noun and a verb: "runs list".
  std::string summary;  // One line, with no full stop.
  std::string details;  // Optional paragraphs.
  std::string example;  // Whole command lines, one to a line.
  std::vector<Parameter> parameters;
  // An error is printed, and becomes the exit status as control/rig/status.h says.
  absl::Status (*run)(const Arguments&) = nullptr;

  std::string noun() const { return name.substr(0, name.find(' ')); }
};

// The options that every command takes: --json, --server, --token-file and --ca.
const std::vector<Parameter>& CommonOptions();

// InvalidArgument unless `value` is what the parameter takes.
absl::Status CheckValue(const Parameter& parameter, const std::string& value);

// Finds now, for every kOutput, what would waste the command's work or destroy one of its inputs.
absl::Status CheckOutputs(const std::vector<Parameter>& parameters, const Arguments& arguments);

std::optional<double> ParseSeconds(const std::string& text);

}  // namespace flyball
