// A LabVIEW measurement file (.lvm) as one table, after NI's "Specification for the LabVIEW
// Measurement File". The file is a series of segments, each with a header of tagged rows that say
// when its channels start and how far apart their samples are.
#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/logs/log.h"
#include "client/logs/text/dialect.h"

namespace flyball {

// The file's separator, or 0 if `head` is not the start of a LabVIEW file.
char LabviewSeparator(std::span<const Line> head);

class LabviewTable {
 public:
  // Takes each row of the file in turn, and returns false for those of a header. A row of samples
  // gets decimal points and its times, and lasts until the next call.
  absl::StatusOr<bool> Take(Cells& cells);

  // Known from the first row of samples. Channels that are not sampled together each follow a time
  // column of their own.
  const std::vector<LogColumn>& columns() const { return columns_; }

 private:
  struct Channel {
    size_t column = 0;  // In the file.
    double samples = 0;
    double x0 = 0;
    double step = 0;
    std::optional<absl::Time> stamp;

    bool is_apart = false;  // Its samples are not at the times of the rows.
    double lead = 0;        // From the start of the segment's rows to its first sample.
    double start = 0;       // The time of its sample in `start_row`.
    int64_t start_row = 0;
    bool is_resting = false;  // Its last cell was empty.
  };

  std::string Tag(const std::string& name, size_t column) const;
  absl::Status StartSegment(const Cells& first_row);
  absl::Status NameColumns();
  void Rewrite(Cells& cells);

  std::map<std::string, std::vector<std::string>> tags_;  // The latest row of each.
  bool in_header_ = true;
  bool in_special_block_ = false;
  bool starts_segment_ = true;

  std::vector<LogColumn> columns_;
  bool has_x_for_each_ = false;  // In the file.
  bool adds_x_for_each_ = false;

  std::vector<Channel> channels_;
  Channel main_;       // The first with the most samples, whose times the rows have.
  double shift_ = 0;   // From the segment's X values to the log's time.
  int64_t row_ = 0;    // In the segment.
  double time_ = NAN;  // Of the last row.
  std::vector<std::string> text_;
};

}  // namespace flyball
