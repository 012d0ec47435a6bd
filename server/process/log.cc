#include "server/process/log.h"

#include <unistd.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "proto/file.h"

namespace flyball {

void Log(const char* event, std::initializer_list<std::pair<const char*, std::string>> fields) {
  std::string line = absl::StrCat(
      "time=", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone()),
      " event=", event);
  for (const auto& [key, value] : fields) {
    if (!value.empty()) absl::StrAppend(&line, " ", key, "=\"", absl::Utf8SafeCEscape(value), "\"");
  }
  WriteAll(STDERR_FILENO, line + "\n");
}

void LogFailure(const char* event, const absl::Status& status) {
  if (!status.ok()) Log(event, {{"error", status.ToString()}});
}

}  // namespace flyball
