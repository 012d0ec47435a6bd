#include "storage/spool.h"

#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "tests/support/status_matchers.h"

namespace flyball {
namespace {

using ::testing::ElementsAre;

class SpoolTest : public ::testing::Test {
 protected:
  SpoolTest() { std::filesystem::create_directory(folder_); }
  ~SpoolTest() override { std::filesystem::remove_all(folder_); }

  void Reopen(std::int64_t limit = 1 << 20, const char* rig_file = "") {
    spool_.reset();
    ASSERT_OK_AND_ASSIGN(spool_, Spool::Open(folder_ / "spool.db", limit, rig_file));
  }

  std::vector<std::string> Deliver(std::int64_t max_bytes, bool acknowledge = true) {
    std::vector<std::string> taken;
    const Spool::Parcel parcel = spool_->Oldest(max_bytes, {}).value();
    for (const Spool::Entry& entry : parcel.entries) taken.push_back(entry.bytes);
    if (acknowledge) spool_->Acknowledge(parcel);
    return taken;
  }

  const std::filesystem::path folder_ = absl::StrCat(::testing::TempDir(), "spool-", getpid());
  std::unique_ptr<Spool> spool_;
};

TEST_F(SpoolTest, OffersEntriesInOrderUntilTheyAreAcknowledged) {
  Reopen();
  for (const char* entry : {"one", "two", "three"}) ASSERT_OK(spool_->Append("run", entry));
  EXPECT_THAT(Deliver(4, false), ElementsAre("one", "two"));
  EXPECT_THAT(Deliver(1), ElementsAre("one"));
  Reopen();
  ASSERT_OK(spool_->Append("run", "four"));
  EXPECT_EQ(spool_->bytes(), 12);
  EXPECT_THAT(Deliver(100), ElementsAre("two", "three", "four"));
  EXPECT_EQ(spool_->bytes(), 0);
}

TEST_F(SpoolTest, ReportsItsLimitAndStillKeepsTheEntry) {
  Reopen(5);
  ASSERT_OK(spool_->Append("run", "one"));
  EXPECT_THAT(spool_->Append("run", "two"),
              FailsWith(absl::StatusCode::kResourceExhausted, "limit"));
  EXPECT_THAT(Deliver(100), ElementsAre("one", "two"));
  EXPECT_OK(spool_->Flush());
}

TEST_F(SpoolTest, ARunThatIsSetAsideHoldsUpNoOtherAndKeepsItsRigFile) {
  Reopen(100, "before");
  ASSERT_OK(spool_->Append("first", "far too long"));
  Reopen(5, "after");
  EXPECT_OK(spool_->Append("second", "one"));
  spool_->SetAside("first");
  EXPECT_EQ(spool_->Oldest(100, {})->rig_file, "after");
  EXPECT_THAT(Deliver(100), ElementsAre("one"));
  EXPECT_EQ(spool_->bytes(), 0);

  spool_->Reconsider();
  spool_->Accept("first");
  EXPECT_THAT(spool_->Flush(), FailsWith(absl::StatusCode::kResourceExhausted, "limit"));
  EXPECT_EQ(spool_->Oldest(100, {})->rig_file, "before");
  EXPECT_THAT(Deliver(100), ElementsAre("far too long"));
}

TEST_F(SpoolTest, SavesTheBeginningOfAFileThatWasCutShort) {
  Reopen();
  EXPECT_EQ(spool_->damage(), "");
  const std::string entry(4000, 'x');
  for (int i = 0; i < 100; ++i) ASSERT_OK(spool_->Append("run", entry));
  spool_.reset();
  resize_file(folder_ / "spool.db", file_size(folder_ / "spool.db") / 2);
  Reopen();
  EXPECT_THAT(spool_->damage(), ::testing::HasSubstr("damaged"));
  EXPECT_THAT(Deliver(1 << 20),
              ::testing::AllOf(::testing::SizeIs(::testing::Gt(30)), ::testing::Each(entry)));
  Reopen();
  EXPECT_EQ(spool_->damage(), "");
}

TEST_F(SpoolTest, DeliversFromMemoryWhileTheDiskRefusesAndWritesOnceItDoesNot) {
  Reopen();
  ASSERT_OK(spool_->Append("run", "one"));
  std::signal(SIGXFSZ, SIG_IGN);
  rlimit usual;
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit none = {0, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &none);
  const bool refused = !spool_->Append("run", "two").ok() && !spool_->Append("run", "three").ok();
  const std::vector<std::string> first = Deliver(100), second = Deliver(1);
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_TRUE(refused);
  EXPECT_THAT(first, ElementsAre("one"));
  EXPECT_THAT(second, ElementsAre("two"));
  Reopen();
  EXPECT_THAT(Deliver(100), ElementsAre("three"));
}

}  // namespace
}  // namespace flyball
