#include "server/rigs/ingestion.h"

#include <algorithm>
#include <limits>

#include <optional>
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "server/history/catalog.h"
#include "server/history/labels.h"
#include "server/history/run_metrics.h"
#include "server/history/runs.h"
#include "server/history/series.h"
#include "storage/attachments.h"
#include "storage/gateways.h"

namespace flyball {
namespace {

constexpr std::chrono::seconds kAbandonedAfter(5);
constexpr int kMaxOpenRuns = 10'000;

struct OpenRun {
  Receipt receipt;
  Item item;
  v1::Run run;
};

absl::StatusOr<OpenRun> Open(Database& db, const std::string& run_key) {
  ASSIGN_OR_RETURN(const std::optional<Receipt> receipt, FindReceipt(db, run_key));
  if (!receipt) return absl::NotFoundError("The run is not in the store.");
  OpenRun open{*receipt};
  ASSIGN_OR_RETURN(open.item, LoadItem(db, receipt->run));
  RETURN_IF_ERROR(MergeStored(open.item.summary, open.run));
  return open;
}

absl::StatusOr<OpenRun> OpenOrRecover(Database& db, const RigFile& rig_file,
                                      const std::string& user, const std::string& run_key) {
  absl::StatusOr<OpenRun> open = Open(db, run_key);
  if (absl::IsNotFound(open.status())) {
    if (run_key.empty()) return absl::InvalidArgumentError("A batch lacks its run's key.");
    RETURN_IF_ERROR(CheckWord("run's key", run_key));
    Item item{.kind = kRun, .user = user, .tags = {"recovered"}};
    RETURN_IF_ERROR(AddRun(db, rig_file, {}, run_key, item));
    return Open(db, run_key);
  }
  if (open.ok() && open->item.rig != rig_file.rig.name) {
    return absl::PermissionDeniedError("That run is another rig's.");
  }
  return open;
}

absl::Status Save(Database& db, OpenRun& open) {
  RETURN_IF_ERROR(SaveReceipt(db, open.receipt));
  return SaveRun(db, open.run, open.item);
}

// The batch's rows that the run does not have yet.
absl::StatusOr<Columns> NewRows(const v1::Samples& samples, const v1::Run& run) {
  ASSIGN_OR_RETURN(Columns columns, ToColumns(samples, LayoutOf(run)));
  const std::uint64_t next = run.samples() + run.missing_samples();
  const auto& numbers = samples.number();
  const std::int64_t known =
      std::ranges::find_if(numbers, [&](std::uint64_t n) { return n >= next; }) - numbers.begin();
  if (known > 0) {
    Columns rest;
    rest.Append(columns, known, columns.rows - known);
    columns = std::move(rest);
  }
  RETURN_IF_ERROR(CheckRows(columns, static_cast<double>(next),
                            next == 0 ? std::numeric_limits<double>::lowest() : run.elapsed_s()));
  return columns;
}

absl::Status StoreBatch(Database& db, const v1::Batch& batch, OpenRun& open) {
  const auto sequence = static_cast<std::int64_t>(batch.sequence());
  if (sequence <= 0) return absl::InvalidArgumentError("A batch lacks its sequence number.");
  if (sequence <= open.receipt.sequence) return absl::OkStatus();
  open.receipt.sequence = sequence;
  for (const v1::Event& event : batch.events()) {
    RETURN_IF_ERROR(AddToJournal(db, open.item.key, kEventTopic, event.SerializeAsString()));
  }
  v1::Run& run = open.run;
  const absl::StatusOr<Columns> rows = NewRows(batch.samples(), run);
  if (!rows.ok()) {
    v1::Event event;
    event.set_time_s(run.elapsed_s());
    event.set_kind("gap");
    event.set_text(absl::StrCat("A batch could not be stored. ", rows.status().message()));
    return AddToJournal(db, open.item.key, kEventTopic, event.SerializeAsString());
  }
  if (rows->rows == 0) return absl::OkStatus();
  run.set_samples(run.samples() + rows->rows);
  run.set_missing_samples(*batch.samples().number().rbegin() + 1 - run.samples());
  run.set_elapsed_s(rows->values[ColumnLayout::kTime].back());
  return AppendRows(db, open.item.key, *rows);
}

absl::Status StoreBatches(Database& db, const RigFile& rig_file, const std::string& user,
                          const v1::Delivery& delivery) {
  for (auto batch = delivery.batches().begin(); batch != delivery.batches().end();) {
    const std::string& run_key = batch->run_key();
    ASSIGN_OR_RETURN(OpenRun open, OpenOrRecover(db, rig_file, user, run_key));
    for (; batch != delivery.batches().end() && batch->run_key() == run_key; ++batch) {
      if (!open.item.deleted) RETURN_IF_ERROR(StoreBatch(db, *batch, open));
    }
    if (!open.item.deleted) RETURN_IF_ERROR(Save(db, open));
  }
  return absl::OkStatus();
}

void Meter(const Columns& rows, const ColumnLayout& layout, const Rig& rig, RunMeters& meters) {
  const std::vector<double>& numbers = rows.values[ColumnLayout::kNumber];
  const std::vector<double>& times = rows.values[ColumnLayout::kTime];
  for (int i = 0; i < layout.tracks; ++i) {
    const std::vector<double>& references = rows.values[layout.reference(i)];
    const std::vector<double>& outputs = rows.values[layout.output(rig.task.tracks[i].output)];
    for (std::size_t k = 0; k < references.size(); ++k) {
      meters.tracks[i].Add(times[k], outputs[k], references[k]);
    }
  }
  for (int i = 0; i < layout.inputs; ++i) {
    const std::vector<double>& applied = rows.values[layout.applied(i)];
    for (std::size_t k = 0; k < applied.size(); ++k) meters.inputs[i].Add(numbers[k], applied[k]);
  }
}

struct Digest {
  std::vector<Figure> metrics;
  std::string sha256;
};

absl::StatusOr<Digest> DigestRun(Store& store, const OpenRun& open, const v1::RunEnd& end) {
  ASSIGN_OR_RETURN(const RigFile file,
                   store.Read([&](Database& db) { return RigFileOf(db, open.item); }));
  const ColumnLayout layout = LayoutOf(open.run);
  RunMeters meters(file.rig);
  SeriesHash hash(layout);
  const RowRange all{0, static_cast<std::int64_t>(open.run.samples())};
  RETURN_IF_ERROR(ScanRows(store, open.item.key, layout, all, [&](const Columns& rows) {
    Meter(rows, layout, file.rig, meters);
    hash.Add(rows);
    return absl::OkStatus();
  }));
  Digest digest{meters.Finish(file.rig), hash.Finish()};
  if (end.timing().ticks() > 0)
    digest.metrics.push_back({"jitter", end.timing().lateness_p99_s(), "s"});
  digest.metrics.push_back({"duration", open.run.elapsed_s(), "s"});
  return digest;
}

v1::Run::State StateOf(v1::RunEnd::Outcome outcome) {
  switch (outcome) {
    case v1::RunEnd::COMPLETED:
      return v1::Run::COMPLETED;
    case v1::RunEnd::STOPPED:
      return v1::Run::STOPPED;
    case v1::RunEnd::TRIPPED:
      return v1::Run::TRIPPED;
    default:
      return v1::Run::INTERRUPTED;
  }
}

void ApplyEnd(const v1::RunEnd& end, const Digest& digest, v1::Run& run) {
  run.set_state(StateOf(end.outcome()));
  run.set_end_reason(end.reason());
  *run.mutable_end_time() = end.has_time() ? end.time() : ToProto(absl::Now());
  if (end.has_fault()) *run.mutable_fault() = end.fault();
  if (end.has_timing()) *run.mutable_timing() = end.timing();
  run.set_has_adapted_policy(!end.adapted_policy_file().empty());
  run.clear_metrics();
  for (const Figure& metric : digest.metrics) *run.add_metrics() = ToProto(metric);
}

// The samples are read between two transactions, so that a long run holds up no other writer.
absl::Status EndRun(Store& store, const std::string& run_key, const v1::RunEnd& end, bool final) {
  const auto settled = [](const OpenRun& open) { return open.receipt.ended || open.item.deleted; };
  ASSIGN_OR_RETURN(const OpenRun before,
                   store.Read([&](Database& db) { return Open(db, run_key); }));
  if (settled(before)) return absl::OkStatus();
  const absl::StatusOr<Digest> measured = DigestRun(store, before, end);
  // Damaged samples cost the run its metrics, but must not keep it open.
  if (!absl::IsDataLoss(measured.status())) RETURN_IF_ERROR(measured.status());
  const Digest digest = measured.value_or(Digest());
  return store.Write([&](Database& db) -> absl::Status {
    ASSIGN_OR_RETURN(OpenRun open, Open(db, run_key));
    if (settled(open)) return absl::OkStatus();
    open.receipt.ended = final;
    open.item.sha256 = digest.sha256;
    ApplyEnd(end, digest, open.run);
    if (measured.ok()) RETURN_IF_ERROR(SealRows(db, open.item.key));
    RETURN_IF_ERROR(IndexMetrics(db, open.item.key, digest.metrics));
    RETURN_IF_ERROR(Attach(db, open.item.key, kAdaptedRole, end.adapted_policy_file()));
    return Save(db, open);
  });
}

}  // namespace

absl::Status Ingest(Store& store, const RigFile& rig_file, const std::string& user,
                    const v1::Delivery& delivery) {
  if (delivery.batches().empty()) return absl::OkStatus();
  RETURN_IF_ERROR(
      store.Write([&](Database& db) { return StoreBatches(db, rig_file, user, delivery); }));
  for (const v1::Batch& batch : delivery.batches()) {
    if (batch.has_end()) RETURN_IF_ERROR(EndRun(store, batch.run_key(), batch.end(), true));
  }
  return absl::OkStatus();
}

absl::Status CloseAbandonedRuns(Store& store, const Fleet& fleet) {
  if (fleet.connected() == 0) return absl::OkStatus();
  std::vector<std::string> abandoned;
  RETURN_IF_ERROR(store.Read([&](Database& db) -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<Item> runs, FindByOutcome(db, kRun, kRunning, kMaxOpenRuns));
    for (const Item& run : runs) {
      const std::shared_ptr<GatewaySession> session = fleet.Find(run.rig);
      if (session == nullptr || !session->QuietFor(kAbandonedAfter)) continue;
      ASSIGN_OR_RETURN(std::string run_key, RunKeyOf(db, run.key));
      if (run_key != session->status().run_key()) abandoned.push_back(std::move(run_key));
    }
    return absl::OkStatus();
  }));
  v1::RunEnd end;
  end.set_reason("The rig's gateway no longer knows of this run.");
  for (const std::string& run_key : abandoned) RETURN_IF_ERROR(EndRun(store, run_key, end, false));
  return absl::OkStatus();
}

}  // namespace flyball
