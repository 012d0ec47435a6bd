#include "gateway/device/probe.h"

#include <thread>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "control/rig/number.h"
#include "control/rig/status.h"
#include "gateway/instant.h"
#include "gateway/loop/control_loop.h"
#include "proto/convert.h"

namespace flyball {
namespace {

constexpr int kAttempts = 5;
constexpr int kMostFrames = 600;

// What stands in the way of a run, if anything.
std::string ReadingProblem(const Output& output, double value) {
  if (!std::isfinite(value)) return absl::StrCat(output.name, " has no valid reading.");
  if (value >= output.min && value <= output.max) return "";
  return absl::StrFormat("%s reads %g, outside its limits of %g to %g.", output.name, value,
                         output.min, output.max);
}

std::string PeriodProblem(const RigFile& file, double cycle_s) {
  if (cycle_s <= file.rig.period_s) return "";
  return absl::StrFormat(
      "The link needs about %.3g s to read and write once, but the period is %g s. Raise "
      "`period_s`, or speed up the link.",
      cycle_s, file.rig.period_s);
}

// `requests` counts the frames that the link sends.
absl::StatusOr<v1::ProbeResult> ConnectAndRead(const RigFile& file, Link& link, int& requests) {
  RETURN_IF_ERROR(link.Connect(After(file.link->connect_timeout_s)));
  std::vector<double> outputs(file.rig.outputs.size());
  LinkError error = LinkError::kTimeout;
  double read_s = 0;
  for (int attempt = 0;
       attempt < std::min(file.link->max_missed, kAttempts) && error > LinkError::kNoValue;
       ++attempt) {
    requests = 0;
    const Instant start = Now();
    error =
        link.Read(start + FromSeconds(file.link->connect_timeout_s + link.cycle_time_s()), outputs);
    read_s = ToSeconds(Now() - start);
  }
  v1::ProbeResult result = DescribeReadings(file, outputs);
  if (error > LinkError::kNoValue) {
    if (std::ranges::all_of(outputs, [](double y) { return std::isnan(y); }))
      return absl::UnavailableError(link.Explain());
    result.add_warnings(ValidUtf8(link.Explain()));
  }
  for (int j = 0; j < outputs.size(); ++j)
    result.mutable_outputs(j)->set_raw(FormatNumber(link.raw()[j]));
  // The write cannot be tried, so it is taken to wait for the device as long as one request did.
  // Where a board prints unasked, or one request does both, there is nothing to add.
  const double latency_s = std::max(0.0, read_s - link.cycle_time_s()) / std::max(requests, 1);
  const double write_s = file.link->modbus.function_23 ? 0 : latency_s;
  result.set_cycle_s(requests == 0 ? link.cycle_time_s()
                                   : std::max(read_s, link.cycle_time_s()) + write_s);
  if (const std::string problem = PeriodProblem(file, result.cycle_s()); !problem.empty())
    result.add_warnings(problem);
  // A few hundredths of a second are within the promise of `max_missed` periods plus 0.1 s.
  if (PatienceS(file) > file.link->max_missed * file.rig.period_s + 0.06) {
    result.add_warnings(absl::StrFormat(
        "`timeout_s` is above the period, so a device that falls silent trips a run only after "
        "%.2g s. Remove it if the device can answer within a period.",
        PatienceS(file)));
  }
  return result;
}

}  // namespace

v1::ProbeResult DescribeReadings(const RigFile& file, std::span<const double> outputs) {
  v1::ProbeResult result;
  for (int j = 0; j < outputs.size(); ++j) {
    const Output& output = file.rig.outputs[j];
    v1::ProbeResult::Reading& reading = *result.add_outputs();
    reading.set_name(output.name);
    reading.set_unit(output.unit);
    reading.set_value(outputs[j]);
    if (const std::string problem = ReadingProblem(output, outputs[j]); !problem.empty())
      result.add_warnings(problem);
  }
  if (!file.link->feeds_watchdog()) {
    result.add_warnings(
        "No watchdog in the device is being fed. If the cable is cut or this computer loses power, "
        "the inputs stay as they are until the link is back.");
  }
  return result;
}

absl::StatusOr<v1::ProbeResult> Probe(const RigFile& file, Link& link, bool trace) {
  std::vector<std::string> frames;
  int requests = 0;
  link.Trace([&](bool sent, std::string_view frame) {
    requests += sent;
    if (trace && frames.size() < kMostFrames)
      frames.push_back(ValidUtf8((sent ? "> " : "< ") + std::string(frame)));
  });
  absl::StatusOr<v1::ProbeResult> result = ConnectAndRead(file, link, requests);
  link.Trace(nullptr);
  if (result.ok()) {
    result->mutable_trace()->Add(frames.begin(), frames.end());
    return result;
  }
  frames.insert(frames.begin(), ValidUtf8(std::string(result.status().message())));
  return absl::Status(result.status().code(), absl::StrJoin(frames, "\n"));
}

absl::StatusOr<v1::ProbeResult> ProbeOnce(const RigFile& file, bool trace) {
  RigFile unhurried = file;
  unhurried.rig.period_s = std::max(file.rig.period_s, 3600.0);
  ASSIGN_OR_RETURN(const std::unique_ptr<Link> link, MakeLink(unhurried));
  return Probe(file, *link, trace);
}

// The best try within a second counts, so that a busy moment or an invalid reply refuses nothing.
absl::Status CheckReadyToRun(const RigFile& file, Link& link, bool in_real_time) {
  std::string problem;
  double cycle_s = in_real_time ? INFINITY : 0;
  const Instant end = After(1);
  for (int attempt = 0; attempt < kAttempts || Now() < end; ++attempt) {
    ASSIGN_OR_RETURN(const v1::ProbeResult result, Probe(file, link, false));
    cycle_s = std::min(cycle_s, result.cycle_s());
    problem = PeriodProblem(file, cycle_s);
    for (int j = 0; j < result.outputs_size() && problem.empty(); ++j) {
      problem = ReadingProblem(file.rig.outputs[j], result.outputs(j).value());
    }
    if (problem.empty()) return absl::OkStatus();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return absl::FailedPreconditionError(
      absl::StrCat(problem, " Nothing was moved. Check the rig with `flyball probe`."));
}

}  // namespace flyball
