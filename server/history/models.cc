#include "server/history/models.h"

#include "absl/strings/str_cat.h"
#include "base/sha256.h"
#include "control/learning/train.h"
#include "flyball/v1/jobs.pb.h"
#include "proto/convert.h"
#include "proto/model_file.h"
#include "server/history/catalog.h"
#include "server/history/labels.h"
#include "storage/attachments.h"

namespace flyball {
namespace {

absl::StatusOr<Item> FindOfRig(Database& db, const std::string& reference, const std::string& kind,
                               const std::string& rig) {
  absl::StatusOr<Item> own = FindItem(db, reference, {kind}, rig);
  if (!absl::IsNotFound(own.status())) return own;
  const absl::StatusOr<Item> other = FindItem(db, reference, {kind});
  if (!other.ok()) return own;
  return absl::FailedPreconditionError(absl::StrCat(
      own.status().message(), " \"", reference, "\" is ", other->id(), ", which was trained for ",
      other->rig, ". If you mean to use that on ", rig, ", give its id."));
}

}  // namespace

absl::StatusOr<v1::Model> DescribeModel(const std::string& file) {
  v1::Model model;
  if (IsTwinFile(file)) {
    ASSIGN_OR_RETURN(const Twin twin, DecodeTwin(file, "The file"));
    model.set_kind(v1::Model::TWIN);
    model.set_method(kTwinMethod);
    *model.mutable_signature() = ToProto(twin.signature);
  } else {
    ASSIGN_OR_RETURN(const Policy policy, DecodePolicy(file, "The file"));
    model.set_method(policy.method);
    *model.mutable_verdict() = ToProto(policy.verdict);
    *model.mutable_signature() = ToProto(policy.signature);
    *model.mutable_tracks() = ToProto(policy.tracks);
    model.set_preview(policy.preview);
  }
  RETURN_IF_ERROR(CheckWord("method", model.method()));
  RETURN_IF_ERROR(CheckWord("rig's name", model.signature().rig_name()));
  model.set_sha256(Sha256().Add(file).Finish());
  model.set_size(file.size());
  return model;
}

absl::Status AddModel(Database& db, const v1::Model& model, const std::string& file, Item& item) {
  item.kind = KindOf(model.kind());
  item.rig = model.signature().rig_name();
  item.method = model.method();
  item.outcome = item.kind == kTwin || model.verdict().accepted() ? "accepted" : "rejected";
  item.sha256 = model.sha256();
  Pack(model, item);
  RETURN_IF_ERROR(AddItem(db, item));
  return Attach(db, item.key, kModelRole, file);
}

absl::StatusOr<Item> FindModel(Database& db, const std::string& reference, const std::string& kind,
                               const std::string& rig) {
  if (!IsReserved(reference) || !reference.starts_with(kJob)) {
    return FindOfRig(db, reference, kind, rig);
  }
  ASSIGN_OR_RETURN(const Item item, FindItem(db, reference, {kJob}));
  v1::Job job;
  RETURN_IF_ERROR(Unpack(item, job));
  const std::string& made = kind == kTwin ? job.twin() : job.policy();
  if (!made.empty()) return FindItem(db, made, {kind});
  return absl::NotFoundError(
      absl::StrCat(reference, " has made no ", kind, ": it is ", item.outcome, "."));
}

absl::Status LoadModel(Database& db, const Item& item, bool with_file, v1::Model& model) {
  RETURN_IF_ERROR(Unpack(item, model));
  RETURN_IF_ERROR(MergeAttachment(db, item.key, kReportRole, *model.mutable_report()));
  if (with_file) {
    ASSIGN_OR_RETURN(*model.mutable_file(), Attachment(db, item.key, kModelRole));
  }
  return absl::OkStatus();
}

}  // namespace flyball
