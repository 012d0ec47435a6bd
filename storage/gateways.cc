#include "storage/gateways.h"

#include "control/rig/status.h"

namespace flyball {

absl::Status SaveRig(Database& db, const std::string& name, std::string_view description) {
  return db.Run("REPLACE INTO rigs VALUES (?, ?)", {name, Blob{description}});
}

absl::StatusOr<std::string> LoadRig(Database& db, const std::string& name) {
  return db.Bytes("SELECT description FROM rigs WHERE name = ?", {name});
}

absl::StatusOr<std::vector<std::string>> RigNames(Database& db) {
  return db.Select("SELECT name FROM rigs ORDER BY name", {},
                   [](const Row& row) { return row.Text(0); });
}

absl::StatusOr<std::string> MarkRunKey(Database& db, const std::string& random) {
  ASSIGN_OR_RETURN(const std::string mark, db.Bytes("SELECT max(mark) FROM marks"));
  return mark + "-" + random;
}

absl::StatusOr<bool> BearsOwnMark(Database& db, const std::string& run_key) {
  ASSIGN_OR_RETURN(const std::int64_t found,
                   db.Integer("SELECT 1 FROM marks WHERE mark = substr(?1, 1, "
                              "max(instr(?1, '-') - 1, 0))",
                              {run_key}));
  return found != 0;
}

absl::Status OwnUnmarkedKeys(Database& db) {
  return db.Run("INSERT OR IGNORE INTO marks VALUES ('')");
}

absl::Status SaveReceipt(Database& db, const Receipt& receipt) {
  return db.Run(
      "INSERT INTO deliveries VALUES (?1, ?2, ?3, ?4) "
      "ON CONFLICT (item) DO UPDATE SET sequence = ?3, ended = ?4",
      {receipt.run, receipt.run_key, receipt.sequence, receipt.ended});
}

absl::StatusOr<std::optional<Receipt>> FindReceipt(Database& db, const std::string& run_key) {
  std::optional<Receipt> receipt;
  RETURN_IF_ERROR(
      db.Query("SELECT item, sequence, ended FROM deliveries WHERE run_key = ?", {run_key},
               [&](const Row& row) {
                 receipt = {row.Integer(0), run_key, row.Integer(1), row.Integer(2) != 0};
               }));
  return receipt;
}

absl::StatusOr<std::string> RunKeyOf(Database& db, ItemKey run) {
  return db.Bytes("SELECT run_key FROM deliveries WHERE item = ?", {run});
}

}  // namespace flyball
