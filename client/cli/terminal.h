// Results go to standard output, and all else to standard error. Control characters in what is
// printed are replaced, so that users' text cannot drive the terminal.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/command.h"

namespace flyball {

void Print(std::string_view line);
// For data, such as CSV: byte for byte, with no newline added.
void PrintRaw(std::string_view bytes);
// An error if anything printed so far could not be written.
absl::Status FlushOutput();

void Note(std::string_view line);
void Warn(std::string_view line);
void SuggestNext(std::string_view command_line);
// The same, on the server that these arguments name.
void SuggestNext(const Arguments& arguments, std::string command_line);

// Asks only at a terminal, and not with --yes. Aborted unless the answer is yes.
absl::Status Confirm(const Arguments& arguments, std::string_view question);
inline const Parameter kYesOption = {"--yes", "Do not ask for confirmation", Takes::kNothing};

// Valid UTF-8 with no control character but the newline.
std::string Printable(std::string_view text);
// Quoted for a shell, if it needs to be.
std::string ShellWord(std::string_view text);
// Four significant digits, or "-" for NaN.
std::string Rounded(double value);
// "250 ms", "12.5 s", "3m20s".
std::string FormatSeconds(double seconds);
// As an option takes it, rounded up to seconds: "30s", "40m".
std::string DurationWord(double seconds);
std::string Wrap(std::string_view text, int width);
std::string Shortened(std::string_view text, int width);
// In characters.
int TextWidth(std::string_view text);

// Aligned columns. The first row is usually a heading.
using TextTable = std::vector<std::vector<std::string>>;
std::string FormatTable(const TextTable& rows);
void PrintTable(const TextTable& rows);

// One line that is redrawn at a terminal. Elsewhere, a line per stage and every ten seconds.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ~ProgressLine() { Clear(); }

  // A negative fraction means unknown.
  void Show(const std::string& stage, double fraction, const std::string& detail = "");
  void Clear();

 private:
  std::string stage_;
  std::chrono::steady_clock::time_point shown_;
};

struct TerminalSize {
  int columns = 80;
  int rows = 24;
};
TerminalSize SizeOfTerminal(int descriptor);

}  // namespace flyball
