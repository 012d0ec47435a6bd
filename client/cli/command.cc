#include "client/cli/command.h"

#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "base/file.h"
#include "control/rig/number.h"
#include "control/rig/status.h"
#include "proto/convert.h"

namespace flyball {
namespace {

std::optional<std::int64_t> ParseCount(const std::string& text) {
  std::int64_t count = 0;
  if (!absl::SimpleAtoi(text, &count) || count < 0) return std::nullopt;
  return count;
}

absl::Status CheckOutput(const std::string& path, const std::vector<std::string>& inputs) {
  std::error_code absent;
  // To open a pipe and close it again would end its reader.
  if (path == "-" || std::filesystem::is_other(path, absent)) return absl::OkStatus();
  for (const std::string& input : inputs) {
    if (!std::filesystem::equivalent(input, path, absent)) continue;
    return absl::InvalidArgumentError(absl::StrCat("That would overwrite ", input,
                                                   ", which this command reads. Choose another "
                                                   "name for the output."));
  }
  // A new file could take the place of a read-only one, but must not.
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) return FileError("write", path);
  return AtomicFile::Create(path).status();
}

}  // namespace

std::string Parameter::name() const { return usage.substr(0, usage.find_first_of(" .")); }

std::vector<Parameter> Join(const std::vector<std::vector<Parameter>>& lists) {
  std::vector<Parameter> all;
  for (const auto& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

std::string Arguments::Text(const std::string& name, std::string fallback) const {
  const auto found = values_.find(name);
  return found == values_.end() || found->second.empty() ? fallback : found->second.back();
}

std::vector<std::string> Arguments::All(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::vector<std::string>() : found->second;
}

std::optional<double> Arguments::Number(const std::string& name) const {
  return ParseNumber(Text(name));
}

std::optional<std::int64_t> Arguments::Count(const std::string& name) const {
  return ParseCount(Text(name));
}

std::optional<double> Arguments::Seconds(const std::string& name) const {
  return ParseSeconds(Text(name));
}

absl::StatusOr<std::map<std::string, std::string>> Arguments::Pairs(const std::string& name) const {
  std::map<std::string, std::string> pairs;
  for (const std::string& text : All(name)) {
    const std::size_t sign = text.find('=');
    if (sign == std::string::npos || sign == 0) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, " takes NAME=VALUE, not \"", text, "\"."));
    }
    if (!pairs.emplace(text.substr(0, sign), text.substr(sign + 1)).second) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, " gives ", text.substr(0, sign), " twice."));
    }
  }
  return pairs;
}

const std::vector<Parameter>& CommonOptions() {
  static const std::vector<Parameter> options = {
      {"--json", "Print one JSON value in place of text", Takes::kNothing},
      {"--server ADDRESS",
       "HOST:PORT, unix:PATH or a credentials file (FLYBALL_SERVER; default: your private local "
       "server)",
       Takes::kPath},
      {"--token-file FILE", "Read the server's token from a file (or set FLYBALL_TOKEN)",
       Takes::kPath},
      {"--ca FILE", "Use TLS, trusting this certificate (FLYBALL_CA)", Takes::kPath},
  };
  return options;
}

std::optional<double> ParseSeconds(const std::string& text) {
  if (const std::optional<double> seconds = ParseNumber(text)) return seconds;
  if (text.ends_with("d")) {
    const std::optional<double> days = ParseNumber(text.substr(0, text.size() - 1));
    return days ? std::optional(*days * 86400) : std::nullopt;
  }
  absl::Duration duration;
  if (!absl::ParseDuration(absl::StrReplaceAll(text, {{"min", "m"}}), &duration))
    return std::nullopt;
  const double seconds = absl::ToDoubleSeconds(duration);
  return std::isfinite(seconds) ? std::optional(seconds) : std::nullopt;
}

absl::Status CheckValue(const Parameter& parameter, const std::string& value) {
  if (value.empty() && (parameter.takes == Takes::kPath || parameter.takes == Takes::kOutput)) {
    return absl::InvalidArgumentError(parameter.name() + " is empty.");
  }
  const char* expected = nullptr;
  if (parameter.takes == Takes::kNumber && !ParseNumber(value)) {
    expected = "a number, such as 0.5";
  } else if (parameter.takes == Takes::kCount && !ParseCount(value)) {
    expected = "a whole number from 0";
  } else if (parameter.takes == Takes::kDuration && ParseSeconds(value).value_or(0) <= 0) {
    expected = "a positive duration, such as 500ms, 30s, 10m or 1.5h";
  } else if (parameter.takes == Takes::kOffset && !ParseSeconds(value)) {
    expected = "a time, such as 0, 30s or 10m";
  } else if (parameter.takes == Takes::kText && ValidUtf8(value) != value) {
    expected = "text in UTF-8";
  }
  if (expected == nullptr) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(parameter.name(), " takes ", expected, ", not \"", value, "\"."));
}

absl::Status CheckOutputs(const std::vector<Parameter>& parameters, const Arguments& arguments) {
  const auto given = [&](Takes takes) {
    std::vector<std::string> paths;
    for (const Parameter& parameter : parameters) {
      if (parameter.takes != takes) continue;
      for (const std::string& path : arguments.All(parameter.name())) paths.push_back(path);
    }
    return paths;
  };
  for (const std::string& path : given(Takes::kOutput)) {
    RETURN_IF_ERROR(CheckOutput(path, given(Takes::kPath)));
  }
  return absl::OkStatus();
}

}  // namespace flyball
