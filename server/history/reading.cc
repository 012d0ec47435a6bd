#include "server/history/reading.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "control/learning/data/inspect.h"
#include "server/history/catalog.h"
#include "server/history/series.h"

namespace flyball {
namespace {

constexpr std::uint32_t kDefaultPoints = 2000;
constexpr std::uint32_t kMaxPoints = 20'000;
// Twice this, for low and high, stays below the 4 MiB that most gRPC clients take.
constexpr int kMaxViewValues = 250'000;
// A data report is made in the server's own process, so it takes no more than this.
constexpr std::int64_t kMaxInspectedValues = 1'000'000;
constexpr int kMaxInspectedSources = 1000;

struct Selection {
  Source source;
  RowRange rows;
};

absl::StatusOr<Selection> Select(Database& db, const v1::ReadRequest& request) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const double from = request.has_from_s() ? request.from_s() : -kInfinity;
  const double to = request.has_to_s() ? request.to_s() : kInfinity;
  if (!(from <= to)) {
    return absl::InvalidArgumentError("A range of time cannot end before it begins.");
  }
  Selection selection;
  ASSIGN_OR_RETURN(selection.source, FindSource(db, request.source()));
  ASSIGN_OR_RETURN(selection.rows,
                   FindRows(db, selection.source.item.key, ColumnLayout::kTime, from, to));
  return selection;
}

// One block of a wide rig is more than a client takes in one message.
absl::Status SendRows(const Columns& rows, const ColumnLayout& layout,
                      absl::FunctionRef<absl::Status(const v1::ReadResponse&)> send) {
  const std::int64_t limit = kMaxMessageValues / layout.size();
  for (std::int64_t first = 0; first < rows.rows; first += limit) {
    Columns part;
    if (rows.rows > limit) part.Append(rows, first, std::min(limit, rows.rows - first));
    v1::ReadResponse response;
    *response.mutable_samples() = ToSamples(rows.rows > limit ? part : rows, layout);
    RETURN_IF_ERROR(send(response));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadSource(Store& store, const v1::ReadRequest& request,
                        absl::FunctionRef<absl::Status(const v1::ReadResponse&)> send) {
  Selection selection;
  ASSIGN_OR_RETURN(const Columns overall, store.Read([&](Database& db) -> absl::StatusOr<Columns> {
    ASSIGN_OR_RETURN(selection, Select(db, request));
    return ReadExtremes(db, selection.source.item.key, selection.rows, 1);
  }));
  const Source& source = selection.source;
  RETURN_IF_ERROR(send(source.header));
  return ScanRows(store, source.item.key, source.layout(), selection.rows, [&](Columns& piece) {
    for (std::size_t c = 0; c < overall.values.size(); ++c) {
      if (!overall.values[c].empty()) piece.values[c].resize(piece.rows, std::nan(""));
    }
    return SendRows(piece, source.layout(), send);
  });
}

absl::Status ViewSource(Database& db, const v1::ViewRequest& request, v1::Envelope& envelope) {
  ASSIGN_OR_RETURN(const Selection selection, Select(db, request.range()));
  const Source& source = selection.source;
  const int points =
      std::min<int>(request.points() == 0 ? kDefaultPoints : std::min(request.points(), kMaxPoints),
                    kMaxViewValues / source.layout().size());
  ASSIGN_OR_RETURN(const Columns pairs, ReadExtremes(db, source.item.key, selection.rows, points));
  *envelope.mutable_signature() = source.header.signature();
  *envelope.mutable_tracks() = source.header.tracks();
  *envelope.mutable_low() = ToSamples(pairs, source.layout(), 0, 2);
  *envelope.mutable_high() = ToSamples(pairs, source.layout(), 1, 2);
  envelope.set_exact(selection.rows.size() <= points);
  return absl::OkStatus();
}

absl::Status InspectSources(Store& store, const v1::InspectRequest& request, v1::Report& report) {
  if (request.sources().empty() || request.sources_size() > kMaxInspectedSources) {
    return absl::InvalidArgumentError(
        absl::StrCat("A data report is about 1 to ", kMaxInspectedSources, " runs or datasets."));
  }
  std::vector<Source> sources;
  ASSIGN_OR_RETURN(const RigFile file, store.Read([&](Database& db) -> absl::StatusOr<RigFile> {
    for (const std::string& reference : request.sources()) {
      ASSIGN_OR_RETURN(sources.emplace_back(), FindSource(db, reference));
    }
    return request.rig_file().empty() ? RigFileOf(db, sources[0].item)
                                      : ResolveRigFile(db, request.rig_file(), "");
  }));
  static std::mutex one_at_a_time;
  const std::lock_guard turn(one_at_a_time);
  const Rig& rig = file.rig;
  const std::int64_t max_rows = kMaxInspectedValues / std::ssize(sources) /
                                (1 + std::ssize(rig.inputs) + std::ssize(rig.outputs));
  std::vector<Recording> recordings;
  for (const Source& source : sources) {
    ASSIGN_OR_RETURN(recordings.emplace_back(), LoadRecording(store, source, rig, max_rows));
  }
  report = ToProto(InspectData(rig, recordings));
  if (std::ranges::any_of(recordings,
                          [&](const Recording& r) { return r.time.size() == max_rows; })) {
    report.add_notes(absl::StrCat("This report is about the first ", max_rows, " samples only."));
  }
  return absl::OkStatus();
}

}  // namespace flyball
