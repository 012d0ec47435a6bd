#include "client/gateway/gateway_child.h"

#include <unistd.h>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "control/rig/exit_status.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

constexpr absl::Duration kEndingTime = absl::Seconds(4);
constexpr absl::Duration kPollInterval = absl::Milliseconds(2);

}  // namespace

absl::StatusOr<std::unique_ptr<GatewayChild>> GatewayChild::Start(
    std::vector<std::string> arguments) {
  ASSIGN_OR_RETURN(const std::string program, SiblingProgram("flyball-gateway"));
  ASSIGN_OR_RETURN(auto child, Child::Start({.program = program,
                                             .arguments = std::move(arguments),
                                             .input = Child::kHeld,
                                             .output = Child::kHeld,
                                             .errors = Child::kHeld,
                                             .last_signal = 0}));
  return std::unique_ptr<GatewayChild>(new GatewayChild(std::move(child)));
}

GatewayChild::~GatewayChild() {
  child_->CloseInput();
  for (const absl::Time end = absl::Now() + kEndingTime; !child_->Ended() && absl::Now() < end;) {
    absl::SleepFor(kPollInterval);
  }
}

absl::StatusOr<std::string> GatewayChild::Read(const std::string& last) {
  std::string text;
  char buffer[4096];
  for (ssize_t size;
       (size = TEMP_FAILURE_RETRY(read(child_->output(), buffer, sizeof(buffer)))) > 0;) {
    text.append(buffer, size);
    if (!last.empty() && text.ends_with(last)) return text;
  }
  const int exit_status = child_->Wait();
  if (last.empty() && exit_status == 0) return text;
  const std::string log = child_->Errors();
  const std::string mark = "flyball-gateway: ";
  const std::size_t start = log.rfind(mark);
  std::string message = start == std::string::npos
                            ? absl::StrCat("The gateway ended with status ", exit_status, ". ", log)
                            : log.substr(start + mark.size());
  absl::StripAsciiWhitespace(&message);
  return ErrorOfExit(exit_status, message);
}

}  // namespace flyball
