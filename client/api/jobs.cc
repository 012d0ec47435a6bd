#include "client/api/jobs.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/interrupts.h"
#include "client/cli/terminal.h"
#include "flyball/v1/jobs.grpc.pb.h"
#include "proto/status.h"

namespace flyball {

absl::StatusOr<v1::Job> AwaitJob(const Connection& server, const std::string& id) {
  const std::stop_token interrupt = CatchInterrupts();
  ProgressLine progress;
  v1::Job latest;
  const auto show = [&](const v1::Job& job) {
    latest = job;
    if (job.state() == v1::Job::RUNNING && !job.stage().empty()) {
      progress.Show(absl::StrCat(job.meta().id(), ": ", job.stage()), job.fraction());
    } else if (job.state() == v1::Job::QUEUED) {
      progress.Show(absl::StrCat(job.meta().id(), ": queued"), -1);
    }
    return absl::OkStatus();
  };
  const absl::Status status = server.Persist(
      [&] { return server.Stream(&v1::Jobs::Stub::Watch, ById(id), show, interrupt); },
      [&](double lost_s) {
        return lost_s < Connection::kPatienceS && !interrupt.stop_requested();
      });
  if (status.ok()) return latest;
  if (!interrupt.stop_requested()) return status;
  return absl::CancelledError(
      absl::StrFormat("%s goes on. Follow it with `flyball jobs watch %s`, or end it with `flyball "
                      "jobs cancel %s`.",
                      id, id, id));
}

absl::Status JobResult(const v1::Job& job) {
  switch (job.state()) {
    case v1::Job::ACCEPTED:
      return absl::OkStatus();
    case v1::Job::REJECTED:
      return absl::FailedPreconditionError(job.verdict().reason());
    case v1::Job::FAILED:
      return FromProto(job.error());
    default:
      return absl::CancelledError(absl::StrCat(job.meta().id(), " was cancelled."));
  }
}

}  // namespace flyball
