// What an item holds besides its summary and its samples: files, and a journal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/items.h"

namespace flyball {

// Finds damage, not tampering.
std::int64_t Checksum(std::string_view bytes);

// An item has at most one file in each role, and it never changes. Empty bytes attach nothing.
absl::Status Attach(Database& db, ItemKey key, std::string_view role, std::string_view bytes);
// Empty if there is none.
absl::StatusOr<std::string> Attachment(Database& db, ItemKey key, std::string_view role);

struct JournalEntry {
  std::int64_t id = 0;  // Increasing.
  std::string body;
};

absl::Status AddToJournal(Database& db, ItemKey key, std::string_view topic, std::string_view body);
// The last `limit` entries with ids above `after`, or as many as fit in `max_bytes`, oldest first.
absl::StatusOr<std::vector<JournalEntry>> ReadJournal(Database& db, ItemKey key,
                                                      std::string_view topic, int limit,
                                                      std::int64_t after = 0,
                                                      std::int64_t max_bytes = INT64_MAX);

}  // namespace flyball
