#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "control/runtime/policy.h"
#include "flyball/v1/gateways.pb.h"
#include "gateway/loop/control_loop.h"

namespace flyball {

// Checks what one run is asked to do, and builds it for the loop. A policy must be for this rig and
// have passed validation, and references must lie in its trained range, unless a check is waived.
// Nothing can take a reference past an output's limits.
class Planner {
 public:
  explicit Planner(const Rig& rig) : rig_(&rig) {}

  absl::StatusOr<LoopPlan> Plan(const v1::Command::Start& start);
  // Also says in `event` what the change is. Call it on a copy, and keep that if the change is
  // made.
  absl::StatusOr<LoopChange> Change(const v1::Command::Apply& apply, v1::Event& event);

 private:
  using TrackReferences = std::vector<std::pair<int, ReferenceWindow::Entry>>;

  absl::StatusOr<LoopPlan> PlanDeployment(const v1::Command::Start& start);
  absl::StatusOr<Pilot> HandTunedPilot();
  absl::StatusOr<Pilot> PolicyPilot(const std::string& bytes, const std::string& name,
                                    const v1::Overrides& overrides);
  absl::StatusOr<std::unique_ptr<Controller>> Shadow(const std::string& bytes,
                                                     const std::string& name,
                                                     const v1::Overrides& overrides) const;
  absl::StatusOr<Policy> Load(const std::string& bytes, const std::string& name,
                              const v1::Overrides& overrides) const;
  absl::StatusOr<TrackReferences> References(
      const google::protobuf::RepeatedPtrField<v1::Reference>& references,
      const v1::Overrides& overrides);
  absl::StatusOr<int> FindTrack(const std::string& output) const;
  absl::Status CheckTrained(int track, const v1::Overrides& overrides) const;

  const Rig* rig_;
  double duration_s_ = 0;
  bool untrained_allowed_ = false;          // For the whole run.
  std::vector<Track> tracks_;               // Of the controller in charge.
  std::vector<Reference::Extent> extents_;  // Of each track's reference.
  std::set<std::string> accepted_;          // Hashes of the policies that have been in charge.
};

}  // namespace flyball
