#include "storage/store.h"

#include <array>
#include <chrono>
#include <filesystem>
#include <numeric>
#include <thread>

#include "storage/attachments.h"
#include "storage/samples.h"
#include "storage/upkeep.h"
#include "tests/storage/store/faulty_disk.h"
#include "tests/storage/store/fixture.h"

namespace flyball {
namespace {

using testing::IsEmpty;

constexpr std::int64_t kBatchRows = 300;

class DurabilityTest : public StoreTest {
 protected:
  void SetUp() override {
    StoreTest::SetUp();
    run_ = NewRun();
  }

  // Each batch is rows that count on, and a policy that is added with its file.
  absl::Status AddBatch() {
    return store_->Write([&](Database& db) -> absl::Status {
      ASSIGN_OR_RETURN(const std::int64_t stored, CountRows(db, run_));
      Columns rows{kBatchRows, {std::vector<double>(kBatchRows)}};
      std::iota(rows.values[0].begin(), rows.values[0].end(), stored);
      RETURN_IF_ERROR(AppendRows(db, run_, rows));
      Item policy{.kind = kPolicy};
      RETURN_IF_ERROR(AddItem(db, policy));
      RETURN_IF_ERROR(Attach(db, policy.key, "model", policy.id()));
      // Checkpoints are where a database is most at risk, so have many.
      return db.Script("PRAGMA wal_autocheckpoint = 80");
    });
  }

  // Checks that the store is sound and holds whole batches only, and returns how many.
  std::int64_t StoredBatches() {
    std::int64_t rows = -1;
    EXPECT_OK(store_->Read([&](Database& db) -> absl::Status {
      const Checkup checkup = CheckDatabase(db);
      EXPECT_THAT(checkup.problems, IsEmpty());
      ASSIGN_OR_RETURN(rows, CountRows(db, run_));
      EXPECT_EQ(rows, (checkup.items - 1) * kBatchRows);
      ASSIGN_OR_RETURN(const Columns read, ReadRows(db, run_, {0, rows}));
      for (std::int64_t row = 0; row < rows; row += 97) EXPECT_EQ(read.values[0][row], row);
      return absl::OkStatus();
    }));
    return rows / kBatchRows;
  }

  ItemKey run_ = 0;
};

TEST_F(DurabilityTest, APowerCutLosesNothingAcknowledged) {
  store_.reset();
  FaultyDisk disk;
  Random random(1);
  std::int64_t acknowledged = 0;
  Reopen();
  for (int cut = 0; cut < 100 && !HasFailure(); ++cut) {
    disk.FailAfter(random.Below(250), SQLITE_IOERR);
    while (AddBatch().ok()) ++acknowledged;
    store_.reset();
    disk.LosePower(random, std::array{0.0, 0.5, 0.98}[cut % 3]);
    ASSERT_NO_FATAL_FAILURE(Reopen());
    // The write that was cut off may have reached the disk.
    const std::int64_t stored = StoredBatches();
    EXPECT_THAT(stored, testing::AnyOf(acknowledged, acknowledged + 1)) << "cut " << cut;
    acknowledged = stored;
  }
  EXPECT_GT(acknowledged, 100);
  store_.reset();
}

// Without this, the test above could pass on a simulated disk that loses nothing.
TEST_F(DurabilityTest, ADiskThatIgnoresSyncsDoesLoseData) {
  store_.reset();
  FaultyDisk disk;
  Random random(1);
  disk.IgnoreSyncs();
  Reopen();
  EXPECT_OK(AddBatch());
  disk.FailAfter(0, SQLITE_IOERR);
  store_.reset();
  disk.LosePower(random, 0);
  Reopen();
  EXPECT_EQ(StoredBatches(), 0);
  store_.reset();
}

TEST_F(DurabilityTest, AFullDiskRefusesWritesUntilThereIsRoom) {
  store_.reset();
  FaultyDisk disk;
  Random random(2);
  std::int64_t acknowledged = 0;
  Reopen();
  for (int round = 0; round < 20; ++round) {
    disk.FailAfter(random.Below(250), SQLITE_FULL);
    absl::Status status;
    while ((status = AddBatch()).ok()) ++acknowledged;
    EXPECT_THAT(status, FailsWith(absl::StatusCode::kResourceExhausted, "full"));
    EXPECT_EQ(StoredBatches(), acknowledged);
    disk.Mend();
  }
  store_.reset();
}

TEST_F(StoreTest, AFailedWriteDoesNotHarmThoseThatShareItsCommit) {
  {
    std::vector<std::jthread> writers;
    for (int writer = 0; writer < 8; ++writer) {
      writers.emplace_back([&, fails = writer % 2 == 1] {
        for (int i = 0; i < 20; ++i) {
          const absl::Status status = store_->Write([&](Database& db) -> absl::Status {
            Item item{.kind = fails ? kJob : kRun};
            RETURN_IF_ERROR(AddItem(db, item));
            return fails ? absl::AbortedError("") : absl::OkStatus();
          });
          EXPECT_EQ(status.ok(), !fails);
        }
      });
    }
  }
  const auto kinds = store_->Read([](Database& db) {
    return db.Bytes("SELECT group_concat(DISTINCT kind) || count(*) FROM items");
  });
  EXPECT_EQ(kinds.value_or(""), "run80");
}

TEST_F(StoreTest, ReadersThatAlwaysOverlapDoNotKeepTheLogGrowing) {
  std::vector<std::jthread> readers;
  for (int i = 0; i < 4; ++i) {
    readers.emplace_back(
        [&, hold = std::chrono::milliseconds(20 + 7 * i)](const std::stop_token& stop) {
          while (!stop.stop_requested()) {
            EXPECT_OK(store_->Read([&](Database& db) {
              absl::Status status = db.Run("SELECT count(*) FROM items");
              std::this_thread::sleep_for(hold);
              return status;
            }));
          }
        });
  }
  bool emptied = false;
  for (int megabytes = 0; megabytes < 400 && !emptied; ++megabytes) {
    ASSERT_OK(store_->Write([](Database& db) {
      return db.Run("INSERT INTO files VALUES (NULL, 0, zeroblob(1 << 20))");
    }));
    emptied = std::filesystem::file_size(path() + "-wal") == 0;
  }
  EXPECT_TRUE(emptied);
}

TEST_F(StoreTest, MigrationsApplyOnceAndWholly) {
  const std::string file = folder_ + "/other.db";
  const std::array scripts = {"CREATE TABLE t (a); INSERT INTO t VALUES (1)",
                              "UPDATE t SET a = a + 10", "UPDATE t SET a = 0; NONSENSE"};
  const auto open = [&](int version) -> absl::StatusOr<std::int64_t> {
    ASSIGN_OR_RETURN(const auto db,
                     Database::Open(file, {"test file", 7, std::span(scripts).first(version)}));
    return db->Integer("SELECT a FROM t");
  };
  EXPECT_EQ(open(1).value_or(0), 1);
  EXPECT_EQ(open(2).value_or(0), 11);
  EXPECT_FALSE(open(3).ok());
  EXPECT_EQ(open(2).value_or(0), 11);
  EXPECT_THAT(open(1), FailsWith(absl::StatusCode::kFailedPrecondition, "newer"));
  EXPECT_THAT(Store::Open(file),
              FailsWith(absl::StatusCode::kInvalidArgument, "not a Flyball database"));
}

}  // namespace
}  // namespace flyball
