#include "gateway/monitor/monitor.h"

#include "gateway/monitor/pid_monitor.h"
#include "gateway/monitor/recording_monitor.h"
#include "gateway/monitor/swing_monitor.h"
#include "gateway/monitor/twin_monitor.h"

namespace flyball {

Monitors WatchPolicy(const Rig& rig, const std::optional<Twin>& twin) {
  Monitors monitors;
  for (int i = 0; i < rig.inputs.size(); ++i)
    monitors.push_back(std::make_unique<SwingMonitor>(rig, i));
  if (twin) monitors.push_back(std::make_unique<TwinMonitor>(rig, *twin));
  return monitors;
}

Monitors WatchPid(const Rig& rig, std::span<const PidLoop> loops) {
  Monitors monitors = WatchPolicy(rig, std::nullopt);
  for (const PidLoop& loop : loops) monitors.push_back(std::make_unique<PidMonitor>(rig, loop));
  return monitors;
}

Monitors WatchRecording(const Rig& rig, const ExcitationOptions& options) {
  Monitors monitors;
  monitors.push_back(std::make_unique<RecordingMonitor>(rig, options));
  return monitors;
}

}  // namespace flyball
