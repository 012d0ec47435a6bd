// The spool's format on disk, and what is done about damage to it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/sqlite.h"

namespace flyball {

struct SpooledRun {
  std::string key;
  std::string rig_file;
  std::int64_t bytes = 0;  // Of its entries.
};

struct SpoolFile {
  std::unique_ptr<Database> database;
  std::vector<SpooledRun> runs;  // Those with entries, oldest first.
  std::int64_t last_id = 0;
  std::string damage;
};

// Creates or migrates the file, and checks all of it. One that is damaged is kept under another
// name, and what is sound in it goes to a new one, whose `damage` says so.
absl::StatusOr<SpoolFile> OpenSpoolFile(const std::string& path);

absl::Status AddSpooledRun(Database& db, const SpooledRun& run);
absl::Status AddSpoolEntry(Database& db, std::int64_t id, std::string_view run_key,
                           std::string_view bytes);

}  // namespace flyball
