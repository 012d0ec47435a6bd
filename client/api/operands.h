// RIG, SOURCE, POLICY and TWIN each name either a file or something that the server holds.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/api/connection.h"
#include "client/cli/command.h"
#include "control/rig/rig_file.h"
#include "control/runtime/policy.h"
#include "control/runtime/twin.h"
#include "flyball/v1/models.pb.h"
#include "flyball/v1/rigs.pb.h"
#include "flyball/v1/runs.pb.h"

namespace flyball {

inline constexpr char kRigHelp[] = "A rig file, or the name of a connected rig";
inline constexpr char kStoredHelp[] = "An id, a name, a tag or `latest`";
inline constexpr char kModelHelp[] = "A file, an id, a name, a tag or `latest`";

// Whether there is such a file, or the word can only be meant as one.
bool NamesFile(const std::string& word);
// Adds to the server's NotFound that the word names no file either.
absl::Status NeitherFile(const absl::Status& status);

// From the file, with no server; or else as the rig's gateway last gave it to the server.
absl::StatusOr<RigFile> LoadRig(const Arguments& arguments, const std::string& word);
absl::StatusOr<std::string> RigName(const std::string& word);
v1::RigRequest ByRig(const std::string& name);

// A rig means its run in progress.
absl::StatusOr<v1::Run> FindRun(const Connection& server, const std::string& word);

// These too need no server for a file.
absl::StatusOr<Policy> LoadPolicy(const Arguments& arguments, const std::string& word);
// A policy gives the twin that it was trained on.
absl::StatusOr<Twin> LoadTwin(const Arguments& arguments, const std::string& word);

absl::StatusOr<v1::Model> GetModel(const Connection& server, v1::Model::Kind kind,
                                   const std::string& id, bool with_file = false,
                                   const std::string& rig = "");

struct ChosenPolicy {
  Policy policy;
  std::string word;         // Its file or its id, which no new policy or label can redirect.
  std::string description;  // Such as: policy-2 "winter" (pid, trained for oven)
};

// A name, a tag or `latest` is looked for only among the rig's own policies.
absl::StatusOr<ChosenPolicy> ChoosePolicy(const Arguments& arguments, const std::string& word,
                                          const std::string& rig);

// Stores a file on the server, and returns its id. Any other word is returned as it is.
absl::StatusOr<std::string> PolicyId(const Connection& server, const std::string& word);

// Writes a stored policy or twin to a file, whole or not at all.
absl::Status SaveModel(const Connection& server, v1::Model::Kind kind, const std::string& id,
                       const std::string& path);

}  // namespace flyball
