#include "client/cli/terminal.h"

#include <sys/ioctl.h>
#include <unicode/utf8.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "base/file.h"

namespace flyball {
namespace {

// Whether a progress line is on the screen, to be erased by whatever comes next.
std::atomic<bool> progress_drawn = false;

void WriteError(std::string text) {
  if (progress_drawn.exchange(false)) text.insert(0, "\r\033[K");
  std::fflush(stdout);
  std::fwrite(text.data(), 1, text.size(), stderr);
}

std::string OneLine(const std::string& text) {
  std::string line = Printable(text);
  std::ranges::replace(line, '\n', ' ');
  return line;
}

}  // namespace

void Print(std::string_view line) { PrintRaw(Printable(line) + "\n"); }

void PrintRaw(std::string_view bytes) { std::fwrite(bytes.data(), 1, bytes.size(), stdout); }

absl::Status FlushOutput() {
  if (std::fflush(stdout) == 0 && !std::ferror(stdout)) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("Cannot write the output: ", std::strerror(errno), "."));
}

void Note(std::string_view line) { WriteError(Printable(line) + "\n"); }

void Warn(std::string_view line) { Note("Warning: " + std::string(line)); }

void SuggestNext(std::string_view command_line) { Note("Next: " + std::string(command_line)); }

void SuggestNext(const Arguments& arguments, std::string command_line) {
  for (const Parameter& option : CommonOptions()) {
    if (option.takes == Takes::kNothing || !arguments.Has(option.name())) continue;
    absl::StrAppend(&command_line, " ", option.name(), " ",
                    ShellWord(arguments.Text(option.name())));
  }
  SuggestNext(command_line);
}

absl::Status Confirm(const Arguments& arguments, std::string_view question) {
  if (arguments.Has("--yes") || !isatty(STDIN_FILENO)) return absl::OkStatus();
  // Where the answer is typed, since standard error may be going to a log.
  const std::string prompt = Printable(question) + " [y/N] ";
  if (!WriteAll(STDIN_FILENO, prompt)) WriteError(prompt);
  char line[64] = "";
  if (std::fgets(line, sizeof line, stdin) != nullptr) {
    const std::string answer = absl::AsciiStrToLower(absl::StripAsciiWhitespace(line));
    if (answer == "y" || answer == "yes") return absl::OkStatus();
  }
  return absl::AbortedError("Not confirmed, so nothing was done.");
}

std::string Printable(std::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isprint)) return std::string(text);
  std::string safe;
  safe.reserve(text.size());
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  for (std::size_t next = 0; next < text.size();) {
    const std::size_t start = next;
    UChar32 c = 0;  // Negative if the bytes are no character.
    U8_NEXT(bytes, next, text.size(), c);
    const bool control = (c < ' ' && c != '\n') || (c >= 0x7F && c <= 0x9F);
    safe += c == '\t' ? " " : control ? "\uFFFD" : text.substr(start, next - start);
  }
  return safe;
}

std::string ShellWord(std::string_view text) {
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || std::strchr("_-./=:,+@", c); };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  return absl::StrCat("'", absl::StrReplaceAll(std::string(text), {{"'", "'\\''"}}), "'");
}

std::string Rounded(double value) {
  if (std::isnan(value)) return "-";
  const bool large = std::abs(value) >= 1000 && std::abs(value) < 1e12;
  return large ? absl::StrFormat("%.0f", value) : absl::StrFormat("%.4g", value);
}

std::string FormatSeconds(double seconds) {
  if (seconds < 0.9995) return absl::StrFormat("%.3g ms", 1000 * seconds);
  if (seconds < 120) return absl::StrFormat("%.3g s", seconds);
  return absl::FormatDuration(absl::Seconds(std::round(seconds)));
}

std::string DurationWord(double seconds) {
  return absl::FormatDuration(absl::Seconds(std::ceil(seconds - 1e-9)));
}

int TextWidth(std::string_view text) {
  return static_cast<int>(std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; }));
}

std::string Shortened(std::string_view text, int width) {
  if (TextWidth(text) <= width) return std::string(text);
  std::size_t end = 0;
  U8_FWD_N(text.data(), end, text.size(), width - 1);
  return std::string(text.substr(0, end)) + "…";
}

std::string Wrap(std::string_view text, int width) {
  std::string wrapped;
  const absl::string_view whole(text.data(), text.size());
  for (const absl::string_view line : absl::StrSplit(whole, '\n')) {
    int column = -1;
    for (const absl::string_view word : absl::StrSplit(line, ' ')) {
      const int size = TextWidth({word.data(), word.size()});
      if (column >= 0) wrapped += column + 1 + size > width ? '\n' : ' ';
      column = column + 1 + size > width ? size : column + 1 + size;
      absl::StrAppend(&wrapped, word);
    }
    wrapped += '\n';
  }
  wrapped.pop_back();
  return wrapped;
}

std::string FormatTable(const TextTable& rows) {
  std::vector<int> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], TextWidth(OneLine(row[i])));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = OneLine(row[i]);
      line.append(cell).append(widths[i] - TextWidth(cell) + 2, ' ');
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

void PrintTable(const TextTable& rows) { PrintRaw(FormatTable(rows)); }

void ProgressLine::Show(const std::string& stage, double fraction, const std::string& detail) {
  using namespace std::chrono_literals;
  const bool terminal = isatty(STDERR_FILENO);
  const auto now = std::chrono::steady_clock::now();
  if (stage == stage_ && now - shown_ < (terminal ? 100ms : 10s)) return;
  stage_ = stage;
  shown_ = now;
  std::string line = OneLine(stage);
  if (fraction >= 0 && terminal) {
    constexpr int kCells = 20;
    line += " ";
    for (int i = 0; i < kCells; ++i) line += i + 0.5 < fraction * kCells ? "█" : "░";
  }
  if (fraction > 0) absl::StrAppendFormat(&line, " %3.0f %%", 100 * std::min(fraction, 1.0));
  if (!detail.empty()) absl::StrAppend(&line, "  ", OneLine(detail));
  // Wrapping is off while the line is drawn, so that a long one can still be redrawn.
  WriteError(terminal ? absl::StrCat("\033[?7l", line, "\033[?7h") : line + "\n");
  progress_drawn = terminal;
}

void ProgressLine::Clear() { WriteError(""); }

TerminalSize SizeOfTerminal(int descriptor) {
  winsize size = {};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return {};
  return {size.ws_col, size.ws_row};
}

}  // namespace flyball
