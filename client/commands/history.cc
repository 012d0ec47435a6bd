// label, lineage and delete, which work on a run, a dataset, a job, a twin or a policy alike.
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/api/connection.h"
#include "client/commands/commands.h"
#include "client/commands/shared/options.h"
#include "client/views/item.h"
#include "flyball/v1/history.grpc.pb.h"

namespace flyball {
namespace {

v1::ItemRequest ItemFrom(const Arguments& arguments) {
  v1::ItemRequest item;
  item.set_id(arguments.Text("ID"));
  item.set_kind(arguments.Text("--kind"));
  return item;
}

absl::Status Label(const Arguments& arguments) {
  v1::LabelRequest request;
  *request.mutable_item() = ItemFrom(arguments);
  if (arguments.Has("--name")) request.set_name(arguments.Text("--name"));
  if (arguments.Has("--note")) request.set_note(arguments.Text("--note"));
  for (const std::string& tag : arguments.All("--tag")) request.add_add_tags(tag);
  for (const std::string& tag : arguments.All("--untag")) request.add_remove_tags(tag);
  ASSIGN_OR_RETURN(const Connection server, Connection::Open(arguments));
  ASSIGN_OR_RETURN(const v1::Meta meta, server.Call(&v1::History::Stub::Label, request));
  arguments.json() ? PrintJson(meta) : PrintTable(FactTable(meta, {}));
  return absl::OkStatus();
}

absl::Status ShowLineage(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Connection server, Connection::Open(arguments));
  ASSIGN_OR_RETURN(const v1::Lineage lineage,
                   server.Call(&v1::History::Stub::GetLineage, ItemFrom(arguments)));
  if (lineage.truncated()) Warn("This lineage is too large to be shown whole.");
  if (arguments.json()) return EndWithJson(lineage);
  std::map<std::string, std::vector<std::string>> parents;
  for (const v1::Lineage::Edge& edge : lineage.edges()) parents[edge.to()].push_back(edge.from());
  TextTable table = {{"", "ID", "FROM", "NAME", "TIME", "METHOD", "OUTCOME", "SHA-256"}};
  for (const v1::Lineage::Node& node : lineage.nodes()) {
    const v1::Meta& meta = node.meta();
    table.push_back({meta.id() == lineage.id() ? "*" : "", meta.id(),
                     absl::StrJoin(parents[meta.id()], ", "), meta.labels().name(),
                     LocalTime(meta.create_time()), node.method(),
                     node.deleted() ? "deleted" : node.outcome(), node.sha256().substr(0, 12)});
  }
  PrintTable(table);
  return absl::OkStatus();
}

absl::Status Delete(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Connection server, Connection::Open(arguments));
  // A name or a tag is resolved first, so that what is confirmed is what is deleted.
  ASSIGN_OR_RETURN(const v1::Lineage found,
                   server.Call(&v1::History::Stub::GetLineage, ItemFrom(arguments)));
  RETURN_IF_ERROR(Confirm(arguments, absl::StrCat("Delete ", found.id(), " for good?")));
  v1::DeleteRequest request;
  request.mutable_item()->set_id(found.id());
  request.set_force(arguments.Has("--force"));
  RETURN_IF_ERROR(server.Call(&v1::History::Stub::Delete, request).status());
  arguments.json() ? PrintJson(Json::Object({{"id", found.id()}}))
                   : Print(absl::StrCat("Deleted ", found.id(), "."));
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> HistoryCommands() {
  const std::vector<Parameter> item = {
      {"ID", "A run, dataset, job, twin or policy: its id, name or tag", Takes::kText, kRequired},
      {"--kind KIND", "Which of those a name, a tag or `latest` means"}};
  return {
      {.name = "label",
       .summary = "Change something's name, tags or note",
       .details = "An empty name or note removes it.",
       .example = "flyball label policy-3 --name winter --tag approved --note 'New pump'",
       .parameters = Join({item, LabelParameters(), {{"--untag TAG...", "Remove this tag"}}}),
       .run = Label},
      {.name = "lineage",
       .summary = "Show what something came from, and what came from it",
       .example = "flyball lineage policy-3",
       .parameters = item,
       .run = ShowLineage},
      {.name = "delete",
       .summary = "Delete a run, dataset, job, twin or policy",
       .example = "flyball delete run-7",
       .parameters = Join(
           {item, {{"--force", "Even if other things came from it", Takes::kNothing}, kYesOption}}),
       .run = Delete},
  };
}

}  // namespace flyball
