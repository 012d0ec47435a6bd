// The benchmarks' loads, on the server and the database in FLYBALL_HOME. Each prints the
// seconds that it took, and `ingest` first those until the last sample was acknowledged.
#include <grpcpp/grpcpp.h>

#include <array>
#include <cstdio>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/home.h"
#include "control/rig/random.h"
#include "control/rig/status.h"
#include "flyball/v1/gateways.grpc.pb.h"
#include "flyball/v1/runs.pb.h"
#include "proto/channel.h"
#include "proto/convert.h"
#include "proto/status.h"
#include "storage/items.h"
#include "storage/store.h"

namespace flyball {
namespace {

constexpr int kSignals = 4;  // Of each kind, so there are 8 channels.
constexpr double kPeriod = 0.01;
constexpr int kBulkRows = 12'500;  // About 1 MiB, as a gateway sends when it has a backlog.

std::string RigText(const std::string& name) {
  std::string text = absl::StrCat("name = '", name, "'\nperiod_s = ", kPeriod, "\n");
  for (int i = 0; i < kSignals; ++i) {
    absl::StrAppend(&text, "[[input]]\nname = 'u", i, "'\nmin = 0\nmax = 1\n");
    absl::StrAppend(&text, "[[output]]\nname = 'y", i, "'\nmin = 0\nmax = 1\n");
  }
  return text;
}

// One run of `batches` batches, each sent once the one before is acknowledged and `interval` has
// passed.
absl::Status Deliver(const std::string& rig, int batches, int rows, absl::Duration interval) {
  ASSIGN_OR_RETURN(const Endpoint endpoint, ResolveEndpoint({}));
  grpc::ClientContext context, command_context;
  v1::Gateways::Stub stub(OpenChannel(endpoint)), command_stub(OpenChannel(endpoint));
  v1::GatewayMessage greeting;
  greeting.mutable_hello()->set_rig_file(RigText(rig));
  greeting.mutable_status()->set_run_key(rig);
  const auto commands = command_stub.Connect(&command_context);
  commands->Write(greeting);

  const auto stream = stub.Deliver(&context);
  v1::Delivery delivery;
  *delivery.mutable_hello() = greeting.hello();
  v1::Batch& batch = *delivery.add_batches();
  batch.set_run_key(rig);
  v1::Samples& samples = *batch.mutable_samples();
  samples.mutable_number()->Resize(rows, 0);
  samples.mutable_time()->Resize(rows, 0);
  Random random(std::hash<std::string>()(rig));
  for (int c = 0; c < 2 * kSignals; ++c) {
    v1::Column& column = c < kSignals ? *samples.add_outputs() : *samples.add_applied();
    for (int k = 0; k < rows; ++k) column.add_values(random.Uniform());
  }
  const absl::Time start = absl::Now() + random.Uniform() * interval;
  v1::Acknowledgement acknowledgement;
  for (int b = 0; b < batches; ++b) {
    absl::SleepFor(start + b * interval - absl::Now());
    batch.set_sequence(b + 1);
    for (int k = 0; k < rows; ++k) {
      samples.set_number(k, std::uint64_t{1} * b * rows + k);
      samples.set_time(k, static_cast<double>(samples.number(k)) * kPeriod);
    }
    if (!stream->Write(delivery) || !stream->Read(&acknowledgement)) break;
  }
  if (interval == absl::ZeroDuration())
    std::printf("%f\n", absl::ToDoubleSeconds(absl::Now() - start));
  batch.set_sequence(batches + 1);
  batch.clear_samples();
  batch.mutable_end()->set_outcome(v1::RunEnd::COMPLETED);
  if (stream->Write(delivery)) stream->Read(&acknowledgement);
  stream->WritesDone();
  command_context.TryCancel();
  return FromGrpc(stream->Finish());
}

// Each sends 100 samples a second, in ten batches.
absl::Status RunGateways(int count, int seconds) {
  std::vector<absl::Status> results(count);
  std::vector<std::jthread> gateways;
  for (int i = 0; i < count; ++i) {
    gateways.emplace_back([&, i] {
      results[i] = Deliver(absl::StrCat("rig-", i), 10 * seconds, 10, absl::Milliseconds(100));
    });
  }
  gateways.clear();
  for (const absl::Status& result : results) RETURN_IF_ERROR(result);
  return absl::OkStatus();
}

// The peer: a row for each sample, with the same durability and batches, and no network.
absl::Status InsertRows(const std::string& path, int batches) {
  constexpr std::array kTable = {
      "CREATE TABLE samples (run INTEGER, number INTEGER, time REAL, a, b, c, d, e, f, g, h, "
      "PRIMARY KEY (run, number)) WITHOUT ROWID"};
  ASSIGN_OR_RETURN(const auto db, Database::Open(path, {"table of rows", 1, kTable}));
  Random random(1);
  for (std::int64_t number = 0; number < std::int64_t{1} * batches * kBulkRows;) {
    RETURN_IF_ERROR(db->Transaction([&]() -> absl::Status {
      for (int k = 0; k < kBulkRows; ++k, ++number) {
        const double x = random.Uniform();
        RETURN_IF_ERROR(
            db->Run("INSERT INTO samples VALUES (1, ?1, ?2, ?3, ?3, ?3, ?3, ?3, ?3, ?3, ?3)",
                    {number, static_cast<double>(number) * kPeriod, x}));
      }
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::Status AddRuns(Database& db, int count) {
  Random random(1);
  for (int i = 0; i < count; ++i) {
    Item item{
        .kind = kRun,
        .rig = absl::StrCat("rig-", random.Below(20)),
        .user = absl::StrCat("user-", random.Below(30)),
        .method = random.Below(2) == 0 ? "look-ahead" : "pid",
        .outcome = random.Below(50) == 0 ? "tripped" : "completed",
        .variant = "deployment",
        .note = random.Below(5) == 0 ? absl::StrCat("Valve ", random.Below(5000), " replaced") : "",
        .tags = {random.Below(1000) == 0 ? "paper" : "routine"}};
    v1::Run run;
    std::vector<Figure> metrics;
    for (const char* name :
         {"rms_error", "iae", "max_error", "overshoot", "settling_time", "effort", "saturation"}) {
      for (const char* signal : {"", "level."}) {
        *run.add_metrics() = ToProto(
            metrics.emplace_back(Figure{absl::StrCat(signal, name), random.Uniform(), "m"}));
      }
    }
    item.summary = run.SerializeAsString();
    RETURN_IF_ERROR(AddItem(db, item));
    RETURN_IF_ERROR(IndexMetrics(db, item.key, metrics));
  }
  return absl::OkStatus();
}

absl::Status Load(const std::string& load, int size) {
  ASSIGN_OR_RETURN(const std::filesystem::path home, FlyballHome());
  const int batches = (size + kBulkRows - 1) / kBulkRows;
  if (load == "gateways") return RunGateways(100, size);
  if (load == "ingest") return Deliver("bulk", batches, kBulkRows, absl::ZeroDuration());
  if (load == "rows") return InsertRows(home / "rows.db", batches);
  ASSIGN_OR_RETURN(const auto store, Store::Open(home / "flyball.db"));
  return store->Write([&](Database& db) { return AddRuns(db, size); });
}

}  // namespace
}  // namespace flyball

int main(int count, char** arguments) {
  const absl::Time start = absl::Now();
  const absl::Status status =
      count == 3
          ? flyball::Load(arguments[1], std::atoi(arguments[2]))
          : absl::InvalidArgumentError(
                "Usage: server_load gateways SECONDS | ingest ROWS | rows ROWS | history RUNS");
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  std::printf("%f\n", absl::ToDoubleSeconds(absl::Now() - start));
  return status.ok() ? 0 : 1;
}
