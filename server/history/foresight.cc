#include "server/history/foresight.h"

#include <algorithm>
#include <cmath>

#include "proto/reference.h"
#include "server/history/catalog.h"
#include "server/history/runs.h"

namespace flyball {
namespace {

// The longest of the policies that were in control. Of a deleted policy, and of a run that the
// server did not start, only the rig file is known.
absl::StatusOr<int> LongestPreview(Database& db, const Item& item, const v1::Run& run,
                                   const Rig& rig) {
  if (!run.spec().has_deployment()) return rig.task.preview;
  ASSIGN_OR_RETURN(const std::vector<Item> policies, PoliciesInControl(db, item.key, run));
  int longest = 0;
  for (const Item& policy : policies) {
    v1::Model model;
    RETURN_IF_ERROR(Unpack(policy, model));
    longest = std::max(longest, policy.deleted ? rig.task.preview : model.preview());
  }
  return longest;
}

struct References {
  const google::protobuf::RepeatedPtrField<v1::Reference>* given;
  double since_s;
};

// Newest first. The server stores each adjustment, and the gateway an event with its time.
std::vector<References> ReferencesOf(const v1::Run& run, const std::set<double>& adjusted) {
  std::vector<References> all;
  auto time = adjusted.rbegin();
  for (int i = run.changes_size() - 1; i >= 0 && time != adjusted.rend(); --i) {
    const v1::Change& change = run.changes(i);
    if (change.has_references()) all.push_back({&change.references().references(), *time++});
  }
  all.push_back({&run.spec().deployment().references(), 0});
  return all;
}

// In how many of the last samples the preview showed that the output's reference would change.
int AnnouncedAtEnd(const std::vector<References>& all, const std::string& output, double end_s,
                   double period_s, int preview) {
  for (const auto& [given, since_s] : all) {
    const auto found = std::ranges::find_if(*given, [&](const v1::Reference& each) {
      return each.output().empty() || each.output() == output;
    });
    if (found == given->end()) continue;
    absl::StatusOr<Reference> reference = MakeReference(*found);
    const double last = std::round((end_s - since_s) / period_s);
    for (int ahead = 1; reference.ok() && ahead <= preview; ++ahead) {
      if (reference->At((last + ahead) * period_s) != reference->At(last * period_s)) {
        return preview + 1 - ahead;
      }
    }
    break;
  }
  return 0;
}

}  // namespace

absl::StatusOr<std::vector<Foresight>> ForesightsOf(Database& db, const Item& item,
                                                    const Rig& rig) {
  v1::Run run;
  RETURN_IF_ERROR(LoadRun(db, item, run));
  Foresight foresight;
  ASSIGN_OR_RETURN(foresight.preview, LongestPreview(db, item, run, rig));
  for (const v1::Event& event : run.events()) {
    if (event.kind() == "reference") foresight.surprises.insert(event.time_s());
  }
  const std::vector<References> references = ReferencesOf(run, foresight.surprises);
  std::vector<Foresight> foresights;
  for (const Track& track : rig.task.tracks) {
    foresight.at_end = AnnouncedAtEnd(references, rig.outputs[track.output].name, run.elapsed_s(),
                                      rig.period_s, foresight.preview);
    foresights.push_back(foresight);
  }
  return foresights;
}

}  // namespace flyball
