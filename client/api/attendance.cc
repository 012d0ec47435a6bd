#include "client/api/attendance.h"

#include <utility>

namespace flyball {

absl::StatusOr<std::optional<v1::Run>> Attendance::Step() {
  const bool says_yes = stream_ != nullptr;
  if (!says_yes) stream_ = v1::Runs::Stub(server_.channel()).Attend(&context_);
  stream_->Write(std::exchange(message_, {}));
  if (stream_->Read(&question_)) return std::nullopt;
  const absl::Status status = server_.Explain(stream_->Finish());
  if (question_.has_run()) return question_.run();
  in_doubt_ = says_yes && (absl::IsCancelled(status) || absl::IsUnavailable(status));
  if (!absl::IsUnimplemented(status) && !status.ok()) return status;
  return absl::UnimplementedError("The server is too old for this command. Upgrade it.");
}

absl::StatusOr<v1::Run> Attendance::Complete(const std::stop_token& give_up) {
  const std::stop_callback cancel(give_up, [&] { context_.TryCancel(); });
  while (true) {
    ASSIGN_OR_RETURN(std::optional<v1::Run> run, Step());
    if (run) return *std::move(run);
  }
}

}  // namespace flyball
