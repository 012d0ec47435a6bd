#include "client/gateway/gateway_child.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

constexpr absl::Duration kEndingTime = absl::Seconds(4);
constexpr absl::Duration kPollInterval = absl::Milliseconds(2);

}  // namespace

absl::StatusOr<std::unique_ptr<GatewayChild>> GatewayChild::Start(
    std::vector<std::string> arguments) {
  ASSIGN_OR_RETURN(const std::string program, SiblingProgram("flyball-gateway"));
  arguments.insert(arguments.begin(), program);
  int input[2], output[2];
  if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0)
    return FileError("start", program);
  const Descriptor its_input(input[0]), its_output(output[1]);
  std::unique_ptr<GatewayChild> gateway(new GatewayChild);
  gateway->input_ = Descriptor(input[1]);
  gateway->output_ = Descriptor(output[0]);
  // Unlike a pipe, this never makes the gateway wait for a reader.
  gateway->errors_ = Descriptor(memfd_create("gateway errors", MFD_CLOEXEC));
  ASSIGN_OR_RETURN(gateway->child_, Child::Start({.words = std::move(arguments),
                                                  .input = its_input.get(),
                                                  .output = its_output.get(),
                                                  .error = gateway->errors_.get(),
                                                  .detached = true}));
  return gateway;
}

GatewayChild::~GatewayChild() {
  input_ = Descriptor();
  for (const absl::Time end = absl::Now() + kEndingTime;
       child_ && !child_->Ended() && absl::Now() < end;) {
    absl::SleepFor(kPollInterval);
  }
}

absl::StatusOr<std::string> GatewayChild::Read(const std::string& last) {
  std::string text;
  char buffer[4096];
  for (ssize_t size;
       (size = TEMP_FAILURE_RETRY(read(output_.get(), buffer, sizeof(buffer)))) > 0;) {
    text.append(buffer, size);
    if (!last.empty() && text.ends_with(last)) return text;
  }
  while (!child_->Ended()) absl::SleepFor(kPollInterval);
  if (last.empty() && child_->Ended() == 0) return text;
  return Failure(*child_->Ended());
}

absl::Status GatewayChild::Failure(int exit_status) const {
  const std::string log =
      ReadFile(absl::StrCat("/proc/self/fd/", errors_.get()), 1 << 20).value_or("");
  const std::string mark = "flyball-gateway: ";
  const std::size_t start = log.rfind(mark);
  std::string message = start == std::string::npos
                            ? absl::StrCat("The gateway ended with status ", exit_status, ". ", log)
                            : log.substr(start + mark.size());
  absl::StripAsciiWhitespace(&message);
  if (exit_status == 2) return absl::InvalidArgumentError(message);
  return exit_status == 3 ? absl::FailedPreconditionError(message)
                          : absl::UnavailableError(message);
}

}  // namespace flyball
